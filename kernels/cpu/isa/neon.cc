// Byte and binary kernels for 64-bit Arm with the dot product extension. Its
// instructions cannot mix signs, so source bytes are signed like the weights.

#include "kernels/cpu/simd/simd_neon.h"

#ifdef __aarch64__

#include <arm_neon.h>

#include <cstdint>

#include "kernels/cpu/conv/byte_elements.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/isa/make_kernels.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

struct ByteDot {
  using U32 = NeonSimd::U32;

  QCONV_INLINE static U32 Accumulate(U32 sum, U32 source, U32 weights) {
    return As<U32>(vdotq_s32(As<int32x4_t>(sum), As<int8x16_t>(source),
                             As<int8x16_t>(weights)));
  }
};

struct ByteProduct : ByteElements<NeonSimd, int8_t, ByteDot> {
  template <int kVectors>
  QCONV_INLINE static void Interleave(const uint8_t* const* rows, int count,
                                      int channels, DataType input_type,
                                      U32 (&words)[kVectors]) {
    // A missing tap meets a zero weight.
    uint8x16_t taps[4] = {};
    QCONV_UNROLL for (int tap = 0; tap < count; ++tap) {
      taps[tap] = veorq_u8(LoadFirst<uint8x16_t>(rows[tap], channels),
                           vdupq_n_u8(Flip(input_type)));
    }
    const uint8x16x2_t upper = vzipq_u8(taps[0], taps[1]);
    const uint8x16x2_t lower = vzipq_u8(taps[2], taps[3]);
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      words[v] = As<U32>(vzipq_u16(As<uint16x8_t>(upper.val[v / 2]),
                                   As<uint16x8_t>(lower.val[v / 2]))
                             .val[v % 2]);
    }
  }
};

struct BitCounter : ProductOf<NeonSimd, SumKind::kMismatches, 32> {
  // So that every block starts on a whole byte of a BIT output.
  static constexpr int kMaxVectors = 2;
  static constexpr int MaxPixels(int /*vectors*/) { return 8; }

  QCONV_INLINE static U32 AddBitCounts(U32 sum, U32 words) {
    return As<U32>(vdotq_u32(As<uint32x4_t>(sum),
                             vcntq_u8(As<uint8x16_t>(words)), vdupq_n_u8(1)));
  }
};

}  // namespace

constinit const KernelPair kNeonDotKernels = MakeKernelPair<ByteProduct>(
    "int8_6x16c4_neondot", "int8_depthwise_6x16c4_neondot");

constinit const BinaryKernels kNeonBitKernels = MakeBinaryKernels<BitCounter>(
    "binary_8x8c32_neondot", "binary_masked_8x8c32_neondot");

}  // namespace qconv::cpu

#endif  // __aarch64__
