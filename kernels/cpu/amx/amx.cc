// The kernel for AMX-INT8. It is in assembly because GCC's intrinsics do not
// tell the compiler that they touch memory.

#include <cstdint>

#include "kernels/cpu/amx/matrix_product.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

class AmxUnit {
 public:
  QCONV_INLINE AmxUnit() { asm volatile("ldtilecfg %0" ::"m"(kTileShapes)); }
  // Otherwise each context switch would save the registers.
  QCONV_INLINE ~AmxUnit() { asm volatile("tilerelease"); }

  template <int kTile>
  QCONV_INLINE void Zero() {
    asm volatile("tilezero %%tmm%c0" ::"n"(kTile));
  }

  template <int kTile>
  QCONV_INLINE void Load(const void* lines, int64_t step) {
    asm volatile("tileloadd (%0,%1), %%tmm%c2" ::"r"(lines), "r"(step),
                 "n"(kTile)
                 : "memory");
  }

  template <int kTile>
  QCONV_INLINE void Store(void* lines, int64_t step) {
    asm volatile("tilestored %%tmm%c2, (%0,%1)" ::"r"(lines), "r"(step),
                 "n"(kTile)
                 : "memory");
  }

  template <int kSums, int kStrip, int kWeights>
  QCONV_INLINE void Multiply() {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"n"(kSums),
                 "n"(kStrip), "n"(kWeights));
  }
};

}  // namespace

constinit const Microkernel kAmxKernel =
    MakeMatrixKernel<AmxUnit>("int8_32x32c64_amx");

}  // namespace qconv::cpu
