// Byte kernels for AVX-VNNI, which is vpdpbusd on the 16 registers of AVX2.

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/conv/byte_elements.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/isa/make_kernels.h"
#include "kernels/cpu/simd/simd_avx2.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

struct ByteDot {
  using U32 = Avx2Simd::U32;

  QCONV_INLINE static U32 Accumulate(U32 sum, U32 source, U32 weights) {
    // Without the prefix this would be the AVX-512 instruction.
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(source), "xm"(weights));
    return sum;
  }
};

struct ByteProduct : ByteElements<Avx2Simd, uint8_t, ByteDot> {
  template <int kVectors>
  QCONV_INLINE static void Interleave(const uint8_t* const* rows, int count,
                                      int channels, DataType input_type,
                                      U32 (&words)[kVectors]) {
    // Unpacks work within each half of a register, so the low half gets
    // channels 0-3 and 8-11, and the high half 4-7 and 12-15.
    const __m256i order = _mm256_setr_epi32(0, 2, 0, 2, 1, 3, 1, 3);
    // A missing tap meets a zero weight.
    __m256i taps[4] = {};
    QCONV_UNROLL for (int tap = 0; tap < count; ++tap) {
      const __m128i bytes =
          kVectors == 1
              ? _mm_cvtsi64_si128(LoadFirst<int64_t>(rows[tap], channels))
              : LoadFirst<__m128i>(rows[tap], channels);
      taps[tap] =
          _mm256_permutevar8x32_epi32(_mm256_castsi128_si256(bytes), order);
    }
    const auto flip = As<__m256i>(Splat<Avx2Simd::U8>(Flip(input_type)));
    const __m256i upper = _mm256_unpacklo_epi8(taps[0], taps[1]) ^ flip;
    const __m256i lower = _mm256_unpacklo_epi8(taps[2], taps[3]) ^ flip;
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      words[v] = As<U32>(v == 0 ? _mm256_unpacklo_epi16(upper, lower)
                                : _mm256_unpackhi_epi16(upper, lower));
    }
  }
};

}  // namespace

constinit const KernelPair kAvxVnniKernels = MakeKernelPair<ByteProduct>(
    "int8_6x16c4_avxvnni", "int8_depthwise_6x16c4_avxvnni");

}  // namespace qconv::cpu
