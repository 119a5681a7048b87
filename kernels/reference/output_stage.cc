#include "kernels/reference/output_stage.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <utility>

#include "kernels/reference/elements.h"

// The build has -ffp-contract=off, so each float operation here rounds once.

namespace qconv::reference {
namespace {

// Past this, every zero point leaves the 8-bit range.
constexpr float kFarOutside = 512;

int64_t RoundTiesToEven(float value) {
  return std::lrint(std::clamp(value, -kFarOutside, kFarOutside));
}

int64_t RoundTiesAway(float value) {
  return std::lround(std::clamp(value, -kFarOutside, kFarOutside));
}

float ToFloatUpward(int32_t value) {
  const auto nearest = static_cast<float>(value);
  return static_cast<int64_t>(nearest) >= value
             ? nearest
             : std::nextafter(nearest, std::numeric_limits<float>::infinity());
}

int64_t ScaleTfliteSingle(int64_t acc, int64_t multiplier, int shift) {
  return (acc * multiplier + (int64_t{1} << (30 - shift))) >> (31 - shift);
}

int32_t WrappingSum(int32_t a, int32_t b) {
  return static_cast<int32_t>(int64_t{a} + b);
}

// An 8-bit output before its zero point and its clamp.
int64_t Scale(const Requantization& stage, int64_t c, int32_t dot,
              int32_t bias) {
  const int32_t acc = WrappingSum(dot, bias);
  switch (stage.rounding) {
    case Rounding::kGemmlowp:
      return ScaleGemmlowp(acc, stage.multipliers[c], stage.shifts[c]);
    case Rounding::kTfliteSingle:
      return ScaleTfliteSingle(acc, stage.multipliers[c], stage.shifts[c]);
    case Rounding::kMnn:
      return RoundTiesToEven(ToFloatUpward(acc) * stage.scales[c]);
    case Rounding::kMegEngine: {
      const float real = static_cast<float>(dot) * stage.scales[c] +
                         static_cast<float>(bias) * stage.scales[c];
      return RoundTiesAway(Activate(stage.activation, real) *
                           stage.inverse_output_scale);
    }
    case Rounding::kFloat64:
      return std::lround(std::clamp<double>(acc * stage.wide_scales[c],
                                            -kFarOutside, kFarOutside));
    case Rounding::kUnspecified:
    case Rounding::kOnnxRuntime:
      break;
  }
  return RoundTiesToEven(static_cast<float>(acc) * stage.scales[c]);
}

}  // namespace

int64_t ScaleGemmlowp(int64_t acc, int64_t multiplier, int shift) {
  const int64_t raised = std::clamp<int64_t>(
      acc << std::max(shift, 0), std::numeric_limits<int32_t>::min(),
      std::numeric_limits<int32_t>::max());
  const int64_t high = (raised * multiplier + (int64_t{1} << 30)) >> 31;
  const int64_t divisor = int64_t{1} << std::max(-shift, 0);
  const int64_t magnitude = (std::abs(high) + divisor / 2) / divisor;
  return high < 0 ? -magnitude : magnitude;
}

float Activate(Activation activation, float value) {
  switch (activation) {
    case Activation::kRelu:
      return std::max(value, 0.F);
    case Activation::kRelu6:
      return std::clamp(value, 0.F, 6.F);
    case Activation::kHardSwish:
      return value * std::clamp(value + 3, 0.F, 6.F) * (1.F / 6);
    case Activation::kSigmoid:
      return static_cast<float>(1 / (1 + std::exp(-double{value})));
    case Activation::kNone:
      break;
  }
  return value;
}

uint8_t RoundToByte(float steps, const OutputRange& range) {
  const int64_t rounded = std::isnan(steps) ? 0 : RoundTiesToEven(steps);
  return static_cast<uint8_t>(
      std::clamp<int64_t>(rounded + range.zero_point, range.min, range.max));
}

void StoreOutput(const Requantization& stage, int64_t channel, int32_t dot,
                 int32_t bias, uint8_t* element) {
  const DataType type = stage.output_type;
  const int32_t acc = WrappingSum(dot, bias);
  if (Is8Bit(type)) {
    const auto [zero_point, min, max] = stage.range;
    *element = static_cast<uint8_t>(std::clamp<int64_t>(
        Scale(stage, channel, dot, bias) + zero_point, min, max));
  } else if (IsFloat(type)) {
    const float real = Activate(
        stage.activation, static_cast<float>(acc) * stage.scales[channel]);
    StoreFloat(type, real, element);
  } else if (type == DataType::kInt16) {
    Store(static_cast<int16_t>(acc), element);
  } else {
    Store(stage.activation == Activation::kRelu ? std::max(acc, 0) : acc,
          element);
  }
}

void StoreWideOutput(const Requantization& stage, int64_t channel, int64_t dot,
                     int64_t bias, uint8_t* element) {
  const DataType type = stage.output_type;
  const int64_t acc = dot + bias;
  const bool fits =
      stage.rounding == Rounding::kMegEngine
          ? std::in_range<int32_t>(dot) && std::in_range<int32_t>(bias)
          : std::in_range<int32_t>(acc);
  if (fits || type == DataType::kInt16) {
    return StoreOutput(stage, channel, static_cast<int32_t>(dot),
                       static_cast<int32_t>(bias), element);
  }
  if (type == DataType::kInt32) {
    const int64_t saturated = std::clamp<int64_t>(acc, INT32_MIN, INT32_MAX);
    return StoreOutput(stage, channel, static_cast<int32_t>(saturated), 0,
                       element);
  }
  const float real = static_cast<float>(acc) * stage.scales[channel];
  if (IsFloat(type)) {
    return StoreFloat(type, Activate(stage.activation, real), element);
  }
  // Hard swish would make a NaN of minus infinity.
  const float finite = std::max(real, std::numeric_limits<float>::lowest());
  *element = RoundToByte(
      Activate(stage.activation, finite) * stage.inverse_output_scale,
      stage.range);
}

}  // namespace qconv::reference
