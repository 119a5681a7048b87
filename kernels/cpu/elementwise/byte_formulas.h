// Each Formula of kernels/layers/elementwise.h, on vectors. For kernels.cc
// only.

#ifndef QCONV_KERNELS_CPU_ELEMENTWISE_BYTE_FORMULAS_H_
#define QCONV_KERNELS_CPU_ELEMENTWISE_BYTE_FORMULAS_H_

#include <cstdint>

#include "kernels/cpu/elementwise/byte_vectors.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// value / 2^shift, with ties away from zero.
template <typename I32>
QCONV_INLINE I32 ShiftRounded(I32 value, int shift) {
  const auto half = static_cast<int32_t>(1U << shift >> 1);
  const auto half_below_zero = static_cast<int32_t>(((1U << shift) - 1) >> 1);
  return (value +
          (value < 0 ? Splat<I32>(half_below_zero) : Splat<I32>(half))) >>
         shift;
}

// a * a_multiplier + b * b_multiplier + bias, in steps of 2^-shift.
struct LinearSum {
  // Shifted down, it is the kIntegerSum of `with`.
  QCONV_INLINE static LinearSum Of(const ByteArithmetic& with) {
    return {with.a_multiplier, with.b_multiplier,
            (1 << (with.shift - 1)) - with.a_zero_point * with.a_multiplier -
                with.b_zero_point * with.b_multiplier,
            with.shift};
  }

  // Shifted down, it is the kFixedPointSum of `with`, unless the bits that are
  // dropped are at most 2 * kEstimateError. That is one pair in some 4,000.
  QCONV_INLINE static LinearSum Estimating(ByteArithmetic with) {
    const int shift = Min(2 - with.shift, 30);
    const auto scaled = [&](int64_t value, int fraction_bits) {
      const int dropped = fraction_bits - with.shift - shift;
      return static_cast<int32_t>(((value >> (dropped - 1)) + 1) >> 1);
    };
    const int64_t multiplier = with.multiplier;
    with.a_multiplier = scaled(multiplier * with.a_multiplier, 31);
    with.b_multiplier =
        with.b_sign *
        scaled(multiplier * with.b_multiplier >> -with.b_shift, 2 * 31 - 20);
    with.shift = shift;
    LinearSum sum = Of(with);
    sum.bias += kEstimateError;
    return sum;
  }
  // Rounding the two multipliers costs up to 255, and the formula's own inner
  // roundings up to 6.
  static constexpr int kEstimateError = 264;

  int32_t a_multiplier = 0;
  int32_t b_multiplier = 0;
  int32_t bias = 0;
  int shift = 0;
};

// Takes a vector of each operand's bytes to one of the output's. It holds
// copies of the layer's constants, which a store of bytes could otherwise
// change for all that the compiler knows.
template <typename Simd, Formula kFormula>
class ByteFormula {
 public:
  using U8 = Simd::U8;
  using I32 = Simd::I32;
  using F32 = Simd::F32;

  QCONV_INLINE explicit ByteFormula(const Elementwise& layer)
      : with_(layer.bytes),
        range_{static_cast<int16_t>(with_.final_offset - layer.range.min),
               static_cast<uint8_t>(layer.range.max - layer.range.min),
               static_cast<uint8_t>(layer.range.min)} {
    // Widening does not extend a sign. A fused sum needs the signed values, and
    // takes them 2^24 times too large. The others make them unsigned.
    const bool is_signed = layer.type == DataType::kInt8;
    const bool raised = is_signed && kFormula == Formula::kFusedSum;
    if (raised) {
      with_.a_scale *= 0x1p-24F;
      with_.b_scale *= 0x1p-24F;
    } else if (is_signed) {
      flip_ = 128;
      with_.a_zero_point += 128;
      with_.b_zero_point += 128;
    }
    QCONV_UNROLL for (int i = 0; i < 4; ++i) widen_[i] = Widener::Of(i, raised);
    for (int32_t& lane : multipliers_) lane = with_.multiplier;
    if constexpr (kFormula == Formula::kIntegerSum) {
      linear_ = LinearSum::Of(with_);
    } else if constexpr (kFormula == Formula::kFixedPointSum) {
      linear_ = LinearSum::Estimating(with_);
    }
  }

  QCONV_INLINE U8 operator()(U8 a, U8 b) const {
    if constexpr (kFormula != Formula::kFusedSum) {
      a ^= flip_;
      b ^= flip_;
    }
    I32 steps[4];
    if constexpr (kFormula == Formula::kFixedPointSum) {
      if (Estimate(a, b, steps)) [[likely]]
        return Narrow(steps);
    }
    QCONV_UNROLL for (int i = 0; i < 4; ++i) {
      steps[i] = Steps(As<I32>(widen_[i](a)), As<I32>(widen_[i](b)));
    }
    return Narrow(steps);
  }

 private:
  QCONV_INLINE U8 Narrow(const I32 (&steps)[4]) const {
    return Min(Simd::Narrow(steps, range_.offset), Splat<U8>(range_.span)) +
           range_.low;
  }

  QCONV_INLINE I32 Linear(I32 a, I32 b) const {
    return a * linear_.a_multiplier + b * linear_.b_multiplier + linear_.bias;
  }

  // Returns whether every lane is far enough from a tie for `steps` to be
  // right.
  QCONV_INLINE bool Estimate(U8 a, U8 b, I32 (&steps)[4]) const {
    const auto fraction = Splat<I32>((1 << linear_.shift) - 1);
    I32 least = fraction;
    QCONV_UNROLL for (int i = 0; i < 4; ++i) {
      const I32 sum = Linear(As<I32>(widen_[i](a)), As<I32>(widen_[i](b)));
      steps[i] = sum >> linear_.shift;
      least = Min(least, sum & fraction);
    }
    return Simd::BitsWhereAtMost(
               least, Splat<I32>(2 * LinearSum::kEstimateError)) == 0;
  }

  QCONV_INLINE I32 Steps(I32 a, I32 b) const {
    if constexpr (kFormula == Formula::kFusedSum) {
      const F32 rest = Fma(Convert<F32>(b), Splat<F32>(with_.b_scale),
                           Splat<F32>(with_.offset));
      return Simd::RoundToInt(
          Fma(Convert<F32>(a), Splat<F32>(with_.a_scale), rest));
    } else if constexpr (kFormula == Formula::kIntegerSum) {
      return Linear(a, b) >> linear_.shift;
    } else {
      return CenteredSteps(a - with_.a_zero_point, b - with_.b_zero_point);
    }
  }

  QCONV_INLINE I32 CenteredSteps(I32 a, I32 b) const {
    if constexpr (kFormula == Formula::kDequantizedSum) {
      const F32 sum =
          Convert<F32>(a) * with_.a_scale + Convert<F32>(b) * with_.b_scale;
      return Simd::RoundToInt(ClampFar(sum / with_.scale));
    } else if constexpr (kFormula == Formula::kFixedPointSum) {
      // (b * 2^20 * m + 2^30) >> 31, with m in two parts to stay in 32 bits.
      const I32 high = b * (with_.b_multiplier >> 11) +
                       ((b * (with_.b_multiplier & 2047) + 1024) >> 11);
      const I32 scaled = ShiftRounded(high, -with_.b_shift);
      return ScaleDoubled(a * (2 * with_.a_multiplier) +
                          scaled * (2 * with_.b_sign));
    } else if constexpr (kFormula == Formula::kFloatProduct) {
      return Simd::RoundToInt(Convert<F32>(a * b) * with_.scale + with_.offset);
    } else {
      return ScaleDoubled(a * b << (Max(with_.shift, 0) + 1));
    }
  }

  // ScaleFixedPoint, of twice its value, already raised by a positive shift.
  QCONV_INLINE I32 ScaleDoubled(I32 doubled) const {
    return ShiftRounded(Simd::MultiplyHighRounded(doubled, multipliers_),
                        Max(-with_.shift, 0));
  }

  ByteArithmetic with_;
  LinearSum linear_;
  ByteRange range_;
  uint8_t flip_ = 0;
  Widener widen_[4];
  int32_t multipliers_[Simd::kLanes + 1];
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_ELEMENTWISE_BYTE_FORMULAS_H_
