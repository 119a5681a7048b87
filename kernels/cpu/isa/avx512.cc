// Kernels for AVX-512 without VNNI. As on AVX2, 8-bit layers are widened and go
// through vpmaddwd, which is exact.

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/isa/make_kernels.h"
#include "kernels/cpu/simd/simd_avx512.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

struct ShortProduct : ShortElements<Avx512Simd> {
  QCONV_INLINE static U32 Accumulate(U32 sum, U32 source, U32 weights) {
    // One statement, or the scheduler hoists the products and spills the sums.
    U32 products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(products)
        : "v"(source), "vm"(weights));
    return sum;
  }
};

}  // namespace

constinit const KernelSet kAvx512Kernels = {
    .shorts = MakeKernelPair<ShortProduct>("int16_6x64c2_avx512",
                                           "int16_depthwise_6x64c2_avx512"),
    .winograd =
        MakeWinogradKernel<ShortProduct, 2>("int16_winograd_8x32c2_avx512"),
    .wide_winograd =
        MakeWinogradKernel<ShortProduct, 4>("int16_winograd4_6x64c2_avx512"),
    .floats = MakeKernelPair<FloatProduct<Avx512Simd>>(
        "float_6x64_avx512", "float_depthwise_6x64_avx512"),
    .elementwise = MakeElementwiseKernels<Avx512Simd>(),
    .vectors = VectorSet::kAvx512,
};

}  // namespace qconv::cpu
