// Functions of vectors of floats, for the sources of a vector_library. Each
// gives the same bits on every instruction set, and on OpenCL.

#ifndef QCONV_KERNELS_CPU_SIMD_FUNCTIONS_H_
#define QCONV_KERNELS_CPU_SIMD_FUNCTIONS_H_

#include <cstdint>
#include <limits>

#include "kernels/cpu/simd/activation.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// a * b + c with one rounding, whatever it costs.
template <typename F32>
QCONV_INLINE F32 Fma(F32 a, F32 b, F32 c) {
#ifdef __AVX2__
  return NativeSimd::MultiplyAdd(a, b, c);
#else
  for (int i = 0; i < NativeSimd::kLanes; ++i)
    c[i] = __builtin_fmaf(a[i], b[i], c[i]);
  return c;
#endif
}

// Processors differ in which NaN they make, so every NaN becomes the same one.
template <typename F32>
QCONV_INLINE F32 WithOneNan(F32 value) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  // NOLINTNEXTLINE(misc-redundant-expression): false for NaN.
  return value == value ? value : Splat<F32>(kNan);
}

template <typename F32>
QCONV_INLINE F32 SquareRoot(F32 value) {
#ifdef __AVX512F__
  return _mm512_sqrt_ps(value);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(value);
#else
  for (int i = 0; i < NativeSimd::kLanes; ++i)
    value[i] = __builtin_sqrtf(value[i]);
  return value;
#endif
}

template <typename Simd>
QCONV_INLINE Simd::F32 ApplyFunction(typename Simd::F32 value,
                                     FloatFunction function) {
  using F32 = Simd::F32;
  using I32 = Simd::I32;
  const I32 sign = As<I32>(value) & INT32_MIN;
  const F32 size = As<F32>(As<I32>(value) ^ sign);
  switch (function) {
    case FloatFunction::kNone:
      break;
    case FloatFunction::kSquareRoot:
      return SquareRoot(value);
    case FloatFunction::kFloor: {
      // From 2^23 on, every float is whole.
      const F32 nearest = As<F32>(As<I32>(size + 0x1p23F - 0x1p23F) | sign);
      return size < 0x1p23F ? (nearest > value ? nearest - 1 : nearest) : value;
    }
    case FloatFunction::kExp: {
      // The last factor of 2 comes apart, as 2^128 is no float.
      constexpr float kLn2 = 0.693147181F;
      const F32 bounded = Clamp(value, -87.F, 89.F);
      const F32 power = Exp<Simd>(value > 87.F ? bounded - kLn2 : bounded);
      return value < -87.F ? F32{} : (value > 87.F ? power * 2 : power);
    }
    case FloatFunction::kErf: {
      // Abramowitz and Stegun's formula 7.1.26. By 4 it has reached 1.
      const F32 x = Min(size, Splat<F32>(4.F));
      const F32 t = 1.F / (1.F + 0.3275911F * x);
      const F32 series =
          t *
          (0.254829592F +
           t * (-0.284496736F +
                t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F))));
      // Near 0 that loses all relative accuracy, and Taylor's series takes
      // over.
      const F32 square = x * x;
      const F32 taylor =
          x * (1.128379167F +
               square * (-0.376126389F +
                         square * (0.112837917F + square * -0.026866171F)));
      return As<F32>(
          As<I32>(x < 0.25F ? taylor : 1.F - series * Exp<Simd>(-square)) |
          sign);
    }
  }
  return value;
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SIMD_FUNCTIONS_H_
