// Functions of vectors of floats, for the sources of a vector_library. Each
// gives the same bits on every instruction set, and on OpenCL.

#ifndef QCONV_KERNELS_CPU_SIMD_FUNCTIONS_H_
#define QCONV_KERNELS_CPU_SIMD_FUNCTIONS_H_

#include <cstdint>
#include <limits>

#include "kernels/cpu/simd/activation.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/elementwise.h"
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

// From value = m * 2^n with m near 1, and the series of atanh((m - 1) / (m +
// 1)).
template <typename Simd>
QCONV_INLINE Simd::F32 Log(typename Simd::F32 value) {
  using F32 = Simd::F32;
  using U32 = Simd::U32;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  // The bits of the square root of 1/2.
  constexpr uint32_t kLowest = 0x3F3504F3;
  const auto tiny = value < 0x1p-126F;
  const U32 above = As<U32>(tiny ? value * 0x1p24F : value) - kLowest;
  const F32 n =
      Convert<F32>((As<typename Simd::I32>(above) >> 23) - (tiny & 24));
  const F32 m = As<F32>((above & 0x7FFFFF) + kLowest);
  const F32 s = (m - 1.F) / (m + 1.F);
  const F32 t = s * s;
  const F32 result =
      n * 0.693147181F +
      s * (2.F + t * (0.666666667F +
                      t * (0.4F + t * (0.285714286F + t * 0.222222222F))));
  const F32 edge = value == 0 ? Splat<F32>(-kInfinity) : SquareRoot(value);
  return value > 0 && value < kInfinity ? result : edge;
}

template <typename F32>
QCONV_INLINE F32 Logistic(F32 value) {
  const F32 x = Clamp(value, -kLogisticLimit, kLogisticLimit);
  const F32 square = x * x;
  auto p = Splat<F32>(kLogisticP[0]);
  auto q = Splat<F32>(kLogisticQ[0]);
  QCONV_UNROLL for (int i = 1; i < 5; ++i) p =
      Fma(p, square, Splat<F32>(kLogisticP[i]));
  QCONV_UNROLL for (int i = 1; i < 6; ++i) q =
      Fma(q, square, Splat<F32>(kLogisticQ[i]));
  return Clamp(x * p / q + 0.5F, 0.F, 1.F);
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
    case FloatFunction::kLog:
      return Log<Simd>(value);
    case FloatFunction::kLogistic:
      return Logistic(value);
    case FloatFunction::kSilu:
      return value * Logistic(value);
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
