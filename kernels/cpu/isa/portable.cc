// Kernels for any processor.

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/isa/make_kernels.h"
#include "kernels/cpu/simd/simd_portable.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

struct ShortProduct : ShortElements<PortableSimd> {
  // In floats, which every vector unit multiplies. Both products and their sum
  // are below 2^24, so they are exact.
  QCONV_INLINE static U32 Accumulate(U32 sum, U32 source, U32 weights) {
    const Simd::F32 products = Low(source) * Low(weights) +  //
                               High(source) * High(weights);
    return sum + As<U32>(Convert<Simd::I32>(products));
  }

  QCONV_INLINE static Simd::F32 High(U32 words) {
    return Convert<Simd::F32>(As<Simd::I32>(words) >> 16);
  }
  QCONV_INLINE static Simd::F32 Low(U32 words) { return High(words << 16); }
};

struct BitCounter : ProductOf<PortableSimd, SumKind::kMismatches, 32> {
  QCONV_INLINE static U32 AddBitCounts(U32 sum, U32 words) {
    const U32 pairs = words - (words >> 1 & 0x55555555);
    const U32 nibbles = (pairs & 0x33333333) + (pairs >> 2 & 0x33333333);
    const U32 bytes = (nibbles + (nibbles >> 4)) & 0x0F0F0F0F;
    const U32 shorts = bytes + (bytes >> 8);
    return sum + ((shorts + (shorts >> 16)) & 0x3F);
  }
};

}  // namespace

constinit const KernelSet kPortableKernels = {
    .shorts = MakeKernelPair<ShortProduct>("int16_3x8c2_portable",
                                           "int16_depthwise_3x8c2_portable"),
    .floats = MakeKernelPair<FloatProduct<PortableSimd>>(
        "float_3x8_portable", "float_depthwise_3x8_portable"),
    .bits = MakeBinaryKernels<BitCounter>("binary_3x8c32_portable",
                                          "binary_masked_3x8c32_portable"),
    .elementwise = MakeElementwiseKernels<PortableSimd>(),
};

}  // namespace qconv::cpu
