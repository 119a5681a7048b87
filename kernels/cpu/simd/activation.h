// Activations on vectors of floats.

#ifndef QCONV_KERNELS_CPU_SIMD_ACTIVATION_H_
#define QCONV_KERNELS_CPU_SIMD_ACTIVATION_H_

#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// e^x for |x| <= 87, to about 2e-7: 2^n * e^r with |r| <= ln(2) / 2.
template <typename Simd>
QCONV_INLINE typename Simd::F32 Exp(typename Simd::F32 x) {
  using F32 = Simd::F32;
  constexpr float kDropsFraction = 0x1.8p23f;
  const F32 shifted = x * 1.44269504f + kDropsFraction;
  const F32 n = shifted - kDropsFraction;
  // The first part of ln(2) has so few bits that its product is exact.
  const F32 r = x - n * 0.693359375f + n * 2.12194440e-4f;
  auto series = Splat<F32>(1.f);
  QCONV_UNROLL for (int term = 7; term > 0; --term) {
    series = 1.f + series * (r * (1.f / static_cast<float>(term)));
  }
  // The low bits of `shifted` are n.
  return series * As<F32>((As<typename Simd::U32>(shifted) + 127) << 23);
}

template <typename Simd>
QCONV_INLINE typename Simd::F32 Activate(typename Simd::F32 value,
                                         Activation activation) {
  using F32 = Simd::F32;
  switch (activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return Max(value, F32{});
    case Activation::kRelu6:
      return Clamp(value, 0.f, 6.f);
    case Activation::kHardSwish:
      return value * Clamp(value + 3.f, 0.f, 6.f) * (1.f / 6);
    case Activation::kSigmoid:
      return 1.f / (1.f + Exp<Simd>(Clamp(-value, -87.f, 87.f)));
  }
  return value;
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SIMD_ACTIVATION_H_
