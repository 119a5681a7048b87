#include "engine/ops/conv/output_stage.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// Below it, two scaled 32-bit integers have a finite sum, so MEGENGINE never
// meets a NaN, which has no integer to round to.
constexpr float kMegEngineScaleBound = 0x1p95F;

absl::Status CheckActivation(const ConvSpec& conv,
                             const Requantization& stage) {
  const DataType type = stage.output_type;
  const Activation activation = conv.activation;
  if (activation == Activation::kNone || IsFloat(type)) return absl::OkStatus();
  const auto wrong = [&](std::string_view expected) {
    return WrongField("conv.activation", Text(activation), expected);
  };
  if (type == DataType::kInt16) return wrong("none for an INT16 output");
  if (activation == Activation::kRelu) return absl::OkStatus();
  if (type == DataType::kInt32)
    return wrong("RELU or none for an INT32 output");
  if (activation == Activation::kSigmoid ||
      (activation == Activation::kHardSwish &&
       stage.rounding != Rounding::kMegEngine)) {
    return wrong(
        "RELU, RELU6 or none for an 8-bit output, or HARD_SWISH with rounding "
        "MEGENGINE");
  }
  if (activation == Activation::kRelu6 &&
      conv.output.quantization.scales.empty()) {
    return WrongField("conv.output.quantization.scales", "empty",
                      "a scale, which activation RELU6 needs to find 6");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int32_t>> PerChannel(
    const std::vector<int32_t>& values, int channels, int32_t lowest,
    int32_t highest, std::string_view field) {
  if (values.empty()) {
    return WrongField(field, "empty", "multipliers and shifts together");
  }
  QCONV_RETURN_IF_ERROR(
      CheckPerChannelCount(field, std::ssize(values), channels));
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] >= lowest && values[i] <= highest) continue;
    return WrongField(absl::StrCat(field, "[", i, "]"), values[i], lowest,
                      " to ", highest);
  }
  return values.size() > 1 ? values : std::vector<int32_t>(channels, values[0]);
}

absl::Status TakeExplicitFactors(const ConvSpec& conv, int channels,
                                 Requantization& stage) {
  if (!IsFixedPoint(stage.rounding)) {
    return WrongField("conv.rounding", Text(conv.rounding),
                      "GEMMLOWP or TFLITE_SINGLE, and an 8-bit output, with "
                      "conv.multipliers and conv.shifts");
  }
  QCONV_ASSIGN_OR_RETURN(stage.multipliers,
                         PerChannel(conv.multipliers, channels, 0,
                                    kMaxMultiplier, "conv.multipliers"));
  QCONV_ASSIGN_OR_RETURN(
      stage.shifts,
      PerChannel(conv.shifts, channels, kMinShift, kMaxShift, "conv.shifts"));
  return absl::OkStatus();
}

absl::Status DeriveFactors(float input_scale, const Quantization& weights,
                           float output_scale, int channels,
                           Requantization& stage) {
  const bool meg_engine = stage.rounding == Rounding::kMegEngine;
  if (IsFixedPoint(stage.rounding)) {
    stage.multipliers.resize(channels);
    stage.shifts.resize(channels);
  } else if (stage.rounding == Rounding::kFloat64) {
    stage.wide_scales.resize(channels);
  } else {
    stage.scales.resize(channels);
  }
  for (int c = 0; c < channels; ++c) {
    const float product = input_scale * weights.scale(c);
    const float factor = product / output_scale;
    if (!std::isfinite(factor) ||
        (meg_engine && (product >= kMegEngineScaleBound ||
                        !std::isfinite(stage.inverse_output_scale)))) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the quantization.scales of the input, conv.weights and conv.output "
          "are ",
          Text(input_scale), ", ", Text(weights.scale(c)), " and ",
          Text(output_scale), " for channel ", c,
          "; expected a multiplier that is finite in float32",
          meg_engine ? ", as are 2^33 * sx * sw and 1 / sy for MEGENGINE"
                     : ""));
    }
    const double wide = double{input_scale} * weights.scale(c) / output_scale;
    if (stage.rounding == Rounding::kFloat64) {
      stage.wide_scales[c] = wide;
    } else if (IsFixedPoint(stage.rounding)) {
      const FixedPoint fixed = ToFixedPoint(wide);
      stage.multipliers[c] = fixed.multiplier;
      stage.shifts[c] = fixed.shift;
    } else {
      // A float output's scale is 1.
      stage.scales[c] = meg_engine ? product : factor;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Requantization> CheckRequantization(const ConvSpec& conv,
                                                   const TensorInfo& input,
                                                   const Quantization& weights,
                                                   int channels,
                                                   ModelBudget& budget) {
  const DataType type = TypeOr(conv.output.data_type, input.data_type);
  if (type == DataType::kBit || type == DataType::kInt64) {
    return WrongField("conv.output.data_type", Text(type),
                      "an integer or float type of at most 32 bits");
  }
  Requantization stage;
  stage.output_type = type;
  stage.activation = conv.activation;
  if (conv.rounding != Rounding::kUnspecified) stage.rounding = conv.rounding;
  if (!Is8Bit(type) && stage.rounding != Rounding::kOnnxRuntime) {
    return WrongField("conv.rounding", Text(conv.rounding), "none for ",
                      Text(type), ", as only 8-bit outputs are requantized");
  }
  QCONV_ASSIGN_OR_RETURN(stage.range,
                         CheckOutput(conv.output, type, "conv.output"));
  QCONV_RETURN_IF_ERROR(CheckActivation(conv, stage));

  const float output_scale = conv.output.quantization.scale();
  if (stage.rounding == Rounding::kMegEngine) {
    stage.inverse_output_scale = 1 / output_scale;
  }
  const bool scaled = Is8Bit(type) || IsFloat(type);
  if (scaled) {
    const int64_t channel_bytes =
        IsFixedPoint(stage.rounding) || stage.rounding == Rounding::kFloat64
            ? 8
            : 4;
    QCONV_RETURN_IF_ERROR(
        budget.Reserve(channels * channel_bytes, "conv.output"));
  }
  if (!conv.multipliers.empty() || !conv.shifts.empty()) {
    QCONV_RETURN_IF_ERROR(TakeExplicitFactors(conv, channels, stage));
  } else if (scaled) {
    QCONV_RETURN_IF_ERROR(DeriveFactors(input.quantization.scale(), weights,
                                        output_scale, channels, stage));
  }
  if (Is8Bit(type)) {
    QCONV_RETURN_IF_ERROR(FoldActivation("conv", output_scale, stage));
  }
  return stage;
}

}  // namespace qconv
