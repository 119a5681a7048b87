// Kernels for AVX2. vpmaddubsw saturates its pair sums, so 8-bit layers are
// widened and go through vpmaddwd, which is exact.

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/isa/make_kernels.h"
#include "kernels/cpu/simd/simd_avx2.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

struct ShortProduct : ShortElements<Avx2Simd> {
  QCONV_INLINE static U32 Accumulate(U32 sum, U32 source, U32 weights) {
    // One statement, or the scheduler hoists the products and spills the sums.
    U32 products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+x"(sum), "=&x"(products)
        : "x"(source), "x"(weights));
    return sum;
  }

  // Both products come first. On Zen 3, a loop that alternates them with their
  // additions is up to 7% slower, depending on where it lies in memory.
  QCONV_INLINE static void AccumulatePair(U32 (&sums)[2], U32 source,
                                          const U32 (&weights)[2]) {
    U32 products;
    asm("vpmaddwd %4, %3, %2\n\tvpmaddwd %5, %3, %3\n\t"
        "vpaddd %2, %0, %0\n\tvpaddd %3, %1, %1"
        : "+x"(sums[0]), "+x"(sums[1]), "=&x"(products), "+&x"(source)
        : "x"(weights[0]), "x"(weights[1]));
  }
};

// Looks up each nibble's count with vpshufb.
struct BitCounter : ProductOf<Avx2Simd, SumKind::kMismatches, 32> {
  static constexpr int MaxPixels(int /*vectors*/) { return 4; }

  QCONV_INLINE static U32 AddBitCounts(U32 sum, U32 words) {
    const auto count = [](U32 nibbles) {
      const __m256i counts = _mm256_broadcastsi128_si256(
          _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
      return _mm256_shuffle_epi8(counts, As<__m256i>(nibbles & 0x0F0F0F0F));
    };
    const __m256i bytes = _mm256_add_epi8(count(words), count(words >> 4));
    const __m256i shorts = _mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1));
    sum += As<U32>(_mm256_madd_epi16(shorts, _mm256_set1_epi16(1)));
    asm volatile("" : "+x"(sum));  // As above.
    return sum;
  }
};

}  // namespace

constinit const KernelSet kAvx2Kernels = {
    .shorts = MakeKernelPair<ShortProduct>("int16_6x16c2_avx2",
                                           "int16_depthwise_6x16c2_avx2"),
    .winograd =
        MakeWinogradKernel<ShortProduct, 2>("int16_winograd_6x16c2_avx2"),
    .wide_winograd =
        MakeWinogradKernel<ShortProduct, 4>("int16_winograd4_6x16c2_avx2"),
    .floats = MakeKernelPair<FloatProduct<Avx2Simd>>(
        "float_6x16_avx2", "float_depthwise_6x16_avx2"),
    .bits = MakeBinaryKernels<BitCounter>("binary_4x16c32_avx2",
                                          "binary_masked_4x16c32_avx2"),
    .elementwise = MakeElementwiseKernels<Avx2Simd>(),
    .vectors = VectorSet::kAvx2,
};

}  // namespace qconv::cpu
