#include "engine/ops/elementwise/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "engine/ops/requantization.h"

namespace qconv {
namespace {

// Past this, every zero point leaves the 8-bit range. So a larger factor of an
// integer gives the same bytes, and would overflow.
constexpr float kFarOutside = 512;

FixedPoint BoundedFixedPoint(double factor) {
  return ToFixedPoint(std::min<double>(factor, kFarOutside));
}

// Zero where it is too small to show in a sum, so that no kernel meets a
// denormal.
float Ratio(ByteFormat operand, ByteFormat output) {
  const float ratio = operand.scale / output.scale;
  return ratio < 0x1p-100F ? 0 : ratio;
}

// Outside its bounds XNNPACK leaves a node to LiteRT's own kernels.
bool XnnpackTakes(float ratio, float lowest, float bound) {
  return ratio >= lowest && ratio < bound;
}

ByteArithmetic Begin(Formula formula, ByteFormat a, ByteFormat b,
                     ByteFormat output) {
  return {.formula = formula,
          .a_zero_point = a.zero_point,
          .b_zero_point = b.zero_point,
          .final_offset = output.zero_point};
}

ByteArithmetic FusedSum(ByteFormat a, ByteFormat b, ByteFormat output) {
  ByteArithmetic sum = Begin(Formula::kFusedSum, a, b, output);
  sum.a_scale = Ratio(a, output);
  sum.b_scale = Ratio(b, output);
  // MLAS's source has no FMA here, but its compiler makes one.
  sum.offset = static_cast<float>(std::exchange(sum.final_offset, 0)) -
               std::fma(sum.a_scale, static_cast<float>(a.zero_point),
                        sum.b_scale * static_cast<float>(b.zero_point));
  return sum;
}

ByteArithmetic DequantizedDifference(ByteFormat a, ByteFormat b,
                                     ByteFormat output) {
  ByteArithmetic sum = Begin(Formula::kDequantizedSum, a, b, output);
  sum.a_scale = a.scale;
  sum.b_scale = -b.scale;
  sum.scale = output.scale;
  return sum;
}

ByteArithmetic IntegerSum(ByteFormat a, ByteFormat b, int b_sign,
                          ByteFormat output) {
  ByteArithmetic sum = Begin(Formula::kIntegerSum, a, b, output);
  sum.shift = 20 - std::ilogb(std::max(Ratio(a, output), Ratio(b, output)));
  const auto multiplier = [&](ByteFormat operand) {
    return static_cast<int32_t>(
        std::lrint(std::ldexp(Ratio(operand, output), sum.shift)));
  };
  sum.a_multiplier = multiplier(a);
  sum.b_multiplier = b_sign * multiplier(b);
  return sum;
}

// TFLite brings both operands to twice the larger scale. That halves one of
// them exactly, which becomes `a` and needs no rounding.
PairArithmetic FixedPointSum(ByteFormat a, ByteFormat b, int b_sign,
                             ByteFormat output) {
  const bool swapped = a.scale < b.scale;
  int a_sign = 1;
  if (swapped) {
    std::swap(a, b);
    std::swap(a_sign, b_sign);
  }
  const double common_scale = 2.0 * a.scale;
  const FixedPoint b_factor = ToFixedPoint(b.scale / common_scale);
  const FixedPoint factor =
      ToFixedPoint(common_scale / (0x1p20 * output.scale));
  ByteArithmetic sum = Begin(Formula::kFixedPointSum, a, b, output);
  sum.a_multiplier = a_sign * (1 << 19);
  sum.b_multiplier = b_factor.multiplier;
  sum.b_shift = b_factor.shift;
  sum.b_sign = b_sign;
  sum.multiplier = factor.multiplier;
  sum.shift = factor.shift;
  return {sum, swapped};
}

ByteArithmetic Product(Arithmetic arithmetic, ByteFormat a, ByteFormat b,
                       ByteFormat output) {
  ByteArithmetic product = Begin(Formula::kFloatProduct, a, b, output);
  product.scale = std::min(a.scale * b.scale / output.scale, kFarOutside);
  if (IsOnnxRuntime(arithmetic)) {
    product.offset = static_cast<float>(std::exchange(product.final_offset, 0));
  } else if (arithmetic != Arithmetic::kXnnpack ||
             !XnnpackTakes(product.scale, 0x1p-16F, 256)) {
    const FixedPoint factor =
        BoundedFixedPoint(double{a.scale} * b.scale / output.scale);
    product.formula = Formula::kFixedPointProduct;
    product.multiplier = factor.multiplier;
    product.shift = factor.shift;
  }
  return product;
}

// `steps` of the input from its zero point, as steps of the output.
int64_t Requantize(Arithmetic arithmetic, ByteFormat input, ByteFormat output,
                   int steps) {
  if (IsOnnxRuntime(arithmetic)) {
    return std::lrint(
        std::clamp(static_cast<float>(steps) * input.scale / output.scale,
                   -kFarOutside, kFarOutside));
  }
  const float ratio = Ratio(input, output);
  if (arithmetic == Arithmetic::kXnnpack && input.type == output.type &&
      ratio >= 0x1p-8F && ratio <= 128) {
    return (steps * std::lrint(256 * ratio) + 128) >> 8;
  }
  const FixedPoint factor =
      BoundedFixedPoint(double{input.scale} / output.scale);
  if (arithmetic != Arithmetic::kXnnpack || factor.shift >= 0)
    return ScaleFixedPoint(steps, factor.multiplier, factor.shift);
  // XNNPACK leaves it to LiteRT's vector kernel, whose shift takes ties up.
  return (ScaleFixedPoint(steps, factor.multiplier, 0) +
          (int64_t{1} << (-factor.shift - 1))) >>
         -factor.shift;
}

}  // namespace

PairArithmetic ArithmeticOfPair(Arithmetic arithmetic, Operator op,
                                ByteFormat left, ByteFormat right,
                                ByteFormat output, bool left_repeats) {
  if (op == Operator::kMultiply)
    return {Product(arithmetic, left, right, output)};
  const int sign = op == Operator::kSubtract ? -1 : 1;
  if (IsOnnxRuntime(arithmetic)) {
    if (sign < 0) return {DequantizedDifference(left, right, output)};
    // MLAS takes a repeated operand second.
    if (left_repeats) std::swap(left, right);
    return {FusedSum(left, right, output), left_repeats};
  }
  if (arithmetic == Arithmetic::kXnnpack &&
      XnnpackTakes(Ratio(left, output), 0x1p-10F, 256) &&
      XnnpackTakes(Ratio(right, output), 0x1p-10F, 256)) {
    return {IntegerSum(left, right, sign, output)};
  }
  return FixedPointSum(left, right, sign, output);
}

int QuantizedSix(Arithmetic arithmetic, ByteFormat output) {
  const float steps = std::min(6 / output.scale, kFarOutside);
  if (arithmetic == Arithmetic::kXnnpack) {
    return static_cast<int>(
        std::rint(steps + static_cast<float>(output.zero_point)));
  }
  return output.zero_point + static_cast<int>(IsOnnxRuntime(arithmetic)
                                                  ? std::rint(steps)
                                                  : std::round(steps));
}

Lookup RequantizingLookup(Arithmetic arithmetic, ByteFormat input,
                          ByteFormat output, int min, int max) {
  Lookup lookup = {.input_type = input.type, .output_type = output.type};
  for (int value = Lowest(input.type); value <= Highest(input.type); ++value) {
    const int64_t steps =
        Requantize(arithmetic, input, output, value - input.zero_point);
    lookup.entries[static_cast<uint8_t>(value)] = static_cast<uint8_t>(
        std::clamp<int64_t>(steps + output.zero_point, min, max));
  }
  return lookup;
}

}  // namespace qconv
