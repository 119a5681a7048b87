// Binary kernels for AVX-512 VPOPCNTDQ.

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/isa/make_kernels.h"
#include "kernels/cpu/simd/simd_avx512.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

struct BitCounter : ProductOf<Avx512Simd, SumKind::kMismatches, 32> {
  QCONV_INLINE static U32 AddBitCounts(U32 sum, U32 words) {
    // One statement, or the scheduler hoists the counts and spills the sums.
    asm("vpopcntd %1, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "+v"(words));
    return sum;
  }
};

}  // namespace

constinit const BinaryKernels kAvx512PopcountKernels =
    MakeBinaryKernels<BitCounter>("binary_6x64c32_avx512vpopcntdq",
                                  "binary_masked_8x32c32_avx512vpopcntdq");

}  // namespace qconv::cpu
