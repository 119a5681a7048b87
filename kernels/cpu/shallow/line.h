// What the kernels of shallow.h share.

#ifndef QCONV_KERNELS_CPU_SHALLOW_LINE_H_
#define QCONV_KERNELS_CPU_SHALLOW_LINE_H_

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/simd/simd_avx512.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

// 64 sums, or the words that they are made from.
struct Line {
  using U32 = Avx512Simd::U32;
  static constexpr int kVectors = 4;
  static constexpr int kBytes = 64;

  U32 vectors[kVectors];
};

// In assembly, as GCC copies each sum to another register and back around the
// intrinsic.
QCONV_INLINE Line::U32 AddProducts(Line::U32 sum, Line::U32 source,
                                   Line::U32 weights) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(source), "vm"(weights));
  return sum;
}

// Quarter q of the result holds quarter q of each vector in turn.
template <typename Scale>
QCONV_INLINE __m512i ToBytes(const Line& sums,
                             const Scale (&scales)[Line::kVectors],
                             ByteRange range) {
  Avx512Simd::I32 rounded[Line::kVectors];
  QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
    rounded[v] = scales[v].Round(sums.vectors[v]);
  }
  return Avx512Simd::PackBytes(rounded, range);
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SHALLOW_LINE_H_
