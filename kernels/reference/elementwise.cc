#include "kernels/reference/elementwise.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "kernels/reference/elements.h"
#include "kernels/reference/output_stage.h"

namespace qconv::reference {
namespace {

uint8_t CombineBytes(const Elementwise& layer, float a, float b) {
  const ByteArithmetic& with = layer.bytes;
  const OutputRange range = {with.final_offset, layer.range.min,
                             layer.range.max};
  const int64_t a_steps = std::lrint(a) - with.a_zero_point;
  const int64_t b_steps = std::lrint(b) - with.b_zero_point;
  // An integer too large for a float is far outside the range.
  const auto exact = [&](int64_t steps) {
    return RoundToByte(static_cast<float>(steps), range);
  };
  switch (with.formula) {
    case Formula::kFusedSum:
      return RoundToByte(
          std::fma(a, with.a_scale, std::fma(b, with.b_scale, with.offset)),
          range);
    case Formula::kDequantizedSum:
      return RoundToByte((static_cast<float>(a_steps) * with.a_scale +
                          static_cast<float>(b_steps) * with.b_scale) /
                             with.scale,
                         range);
    case Formula::kIntegerSum:
      return exact((a_steps * with.a_multiplier + b_steps * with.b_multiplier +
                    (1 << (with.shift - 1))) >>
                   with.shift);
    case Formula::kFixedPointSum:
      return exact(ScaleFixedPoint(
          a_steps * with.a_multiplier +
              with.b_sign * ScaleFixedPoint(b_steps << 20, with.b_multiplier,
                                            with.b_shift),
          with.multiplier, with.shift));
    case Formula::kFloatProduct:
      return RoundToByte(
          static_cast<float>(a_steps * b_steps) * with.scale + with.offset,
          range);
    case Formula::kFixedPointProduct:
      break;
  }
  return exact(ScaleFixedPoint(a_steps * b_steps, with.multiplier, with.shift));
}

float CombineFloats(Operator op, float a, float b) {
  if (op == Operator::kAdd) return a + b;
  if (op == Operator::kSubtract) return a - b;
  if (op == Operator::kDivide) return a / b;
  if (op == Operator::kMinimum) return b < a || std::isnan(b) ? b : a;
  if (op == Operator::kMaximum) return b > a || std::isnan(b) ? b : a;
  return op == Operator::kMultiply || a < 0 ? a * b : a;
}

float Logistic(float value) {
  const float x = std::clamp(value, -kLogisticLimit, kLogisticLimit);
  const auto polynomial = [&](std::span<const float> coefficients) {
    float total = 0;
    for (const float each : coefficients) total = std::fma(total, x * x, each);
    return total;
  };
  return std::clamp(x * polynomial(kLogisticP) / polynomial(kLogisticQ) + 0.5F,
                    0.F, 1.F);
}

float Apply(FloatFunction function, float value) {
  switch (function) {
    case FloatFunction::kSquareRoot:
      return std::sqrt(value);
    case FloatFunction::kFloor:
      return std::floor(value);
    case FloatFunction::kExp:
      return value < -87 ? 0 : std::exp(value);
    case FloatFunction::kErf:
      return std::erf(value);
    case FloatFunction::kLog:
      return std::log(value);
    case FloatFunction::kLogistic:
      return Logistic(value);
    case FloatFunction::kSilu:
      return value * Logistic(value);
    case FloatFunction::kNone:
      break;
  }
  return value;
}

// Of the element of an `operand` that meets the output's at `index`.
int64_t BroadcastIndex(const ImageShape& operand, const ImageShape& output,
                       int64_t index) {
  const int64_t pixel = index / output.channels;
  const int64_t y = pixel / output.width % operand.height;
  const int64_t x = pixel % operand.width;
  return (y * operand.width + x) * operand.channels + index % operand.channels;
}

}  // namespace

void RunLayer(const Elementwise& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const bool constant = !layer.constant.empty();
  const uint8_t* const other = constant ? layer.constant.data() : inputs[1];
  const ImageShape& other_shape =
      constant ? layer.stated_shapes[1] : geometry.other_inputs[0];
  for (int64_t i = 0; i < geometry.output.elements(); ++i) {
    float a = LoadNumber(layer.type, inputs[0],
                         BroadcastIndex(geometry.input, geometry.output, i));
    float b = LoadNumber(layer.type, other,
                         BroadcastIndex(other_shape, geometry.output, i));
    if (layer.swapped) std::swap(a, b);
    if (Is8Bit(layer.type)) {
      output[i] = CombineBytes(layer, a, b);
    } else {
      StoreResult(layer.type,
                  Activate(layer.activation, CombineFloats(layer.op, a, b)),
                  output, i);
    }
  }
}

void RunLayer(const Lookup& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  for (int64_t i = 0; i < geometry.output.elements(); ++i) {
    output[i] = layer.entries[inputs[0][i]];
  }
}

void RunLayer(const Unary& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const auto zero = static_cast<float>(layer.zero_point);
  for (int64_t i = 0; i < geometry.output.elements(); ++i) {
    float value = LoadNumber(layer.input_type, inputs[0], i);
    if (layer.takes_sign) {
      const float not_above = value == zero ? layer.sign_of_zero : -1;
      value = value > zero ? 1 : not_above;
    }
    value = Apply(layer.function, value);
    StoreResult(
        layer.output_type,
        std::clamp(Activate(layer.activation, value), layer.min, layer.max),
        output, i);
  }
}

void RunLayer(const Cast& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  // The largest float below 2^31.
  constexpr float kHighest = 0x1.fffffep30F;
  for (int64_t i = 0; i < geometry.output.elements(); ++i) {
    float real = 0;
    int64_t whole = 0;
    if (IsFloat(layer.input_type)) {
      real = LoadNumber(layer.input_type, inputs[0], i);
      if (!std::isnan(real))
        whole = static_cast<int64_t>(std::clamp(real, -0x1p31F, kHighest));
    } else {
      whole = std::clamp<int64_t>(LoadInteger(layer.input_type, inputs[0], i),
                                  std::numeric_limits<int32_t>::min(),
                                  std::numeric_limits<int32_t>::max());
      real = static_cast<float>(whole);
    }
    if (IsFloat(layer.output_type)) {
      StoreResult(layer.output_type, real, output, i);
    } else if (layer.output_type == DataType::kInt32) {
      Store(static_cast<int32_t>(whole), output, i);
    } else {
      Store(whole, output, i);
    }
  }
}

}  // namespace qconv::reference
