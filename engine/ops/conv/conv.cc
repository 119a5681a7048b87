#include "engine/ops/conv/conv.h"

#include <iterator>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/conv/bias.h"
#include "engine/ops/conv/dynamic.h"
#include "engine/ops/conv/output_stage.h"
#include "engine/ops/conv/wide_sums.h"
#include "engine/tensor/channels_last.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/shared_array.h"

namespace qconv {
namespace {

// Lowering both the weights and their zero points keeps their differences.
void CopyWeights(const TensorView& weights, bool flip, Int8Conv& conv) {
  const int offset = weights.info.data_type == DataType::kUint8 ? 128 : 0;
  std::vector<int8_t> values = ToChannelsLast<int8_t>(weights, flip);
  if (offset != 0) {
    for (int8_t& weight : values) {
      weight = static_cast<int8_t>(static_cast<uint8_t>(weight) - offset);
    }
  }
  conv.weights = SharedArray(std::move(values));
  conv.weight_zero_points.resize(conv.shape.output_channels());
  for (int c = 0; c < conv.shape.output_channels(); ++c) {
    conv.weight_zero_points[c] =
        weights.info.quantization.zero_point(c) - offset;
  }
}

absl::StatusOr<CheckedLayer> CheckInt8Conv(const ConvSpec& spec,
                                           const ConvShape& shape,
                                           const TensorInfo& input,
                                           const TensorView& weights,
                                           ModelBudget& budget) {
  if (!Is8Bit(weights.info.data_type)) {
    return WrongField("conv.weights.data_type", Text(weights.info.data_type),
                      "INT8 or UINT8 for an 8-bit input");
  }
  QCONV_RETURN_IF_ERROR(CheckPerTensor(input.quantization, "input"));
  const int channels = shape.output_channels();
  QCONV_RETURN_IF_ERROR(budget.Reserve(
      std::ssize(weights.data) + int64_t{4} * channels, "conv.weights"));

  Int8Conv conv;
  conv.shape = shape;
  conv.input_type = input.data_type;
  conv.input_zero_point = input.quantization.zero_point();
  QCONV_ASSIGN_OR_RETURN(
      conv.requantization,
      CheckRequantization(spec, input, weights.info.quantization, channels,
                          budget));
  QCONV_ASSIGN_OR_RETURN(
      conv.bias, CheckIntegerBias(spec.bias, input.quantization.scale(),
                                  weights.info.quantization, channels, budget));
  CopyWeights(weights, spec.flip_kernel, conv);

  CheckedLayer checked;
  checked.output_type = conv.requantization.output_type;
  checked.output_quantization =
      StatedQuantization(spec.output, checked.output_type);
  checked.layer = std::move(conv);
  QCONV_RETURN_IF_ERROR(WidenSums(spec, input, checked, budget));
  return checked;
}

absl::StatusOr<CheckedLayer> CheckFloatConv(const ConvSpec& spec,
                                            const ConvShape& shape,
                                            DataType input_type,
                                            const TensorView& weights,
                                            ModelBudget& budget) {
  if (weights.info.data_type != input_type) {
    return WrongField("conv.weights.data_type", Text(weights.info.data_type),
                      "the input's, ", Text(input_type));
  }
  const DataType type = TypeOr(spec.output.data_type, input_type);
  if (!IsFloat(type)) {
    return WrongField("conv.output.data_type", Text(type),
                      "FLOAT32 or FLOAT16 for a float input");
  }
  QCONV_RETURN_IF_ERROR(CheckOutput(spec.output, type, "conv.output").status());
  QCONV_RETURN_IF_ERROR(RefuseRequantization(spec));
  const int channels = shape.output_channels();
  QCONV_RETURN_IF_ERROR(
      budget.Reserve(shape.depth() * channels * 4, "conv.weights"));

  FloatConv conv;
  conv.shape = shape;
  conv.input_type = input_type;
  conv.output_type = type;
  conv.activation = spec.activation;
  QCONV_ASSIGN_OR_RETURN(
      conv.bias, CheckFloatBias(spec.bias, input_type, channels, budget));
  conv.weights = SharedArray(ToChannelsLastFloats(weights, spec.flip_kernel));
  return CheckedLayer{.layer = std::move(conv), .output_type = type};
}

}  // namespace

absl::Status ForNode(std::string_view node, const absl::Status& status) {
  // The message holds no client's text.
  return absl::Status(
      status.code(), absl::StrReplaceAll(status.message(),
                                         {{"conv.", absl::StrCat(node, ".")}}));
}

absl::Status RefuseRequantization(const ConvSpec& spec) {
  constexpr std::string_view kExpected = "none for a float input";
  if (spec.rounding != Rounding::kUnspecified &&
      spec.rounding != Rounding::kOnnxRuntime) {
    return WrongField("conv.rounding", Text(spec.rounding), kExpected);
  }
  if (!spec.multipliers.empty()) {
    return WrongField("conv.multipliers", Text(spec.multipliers), kExpected);
  }
  if (!spec.shifts.empty()) {
    return WrongField("conv.shifts", Text(spec.shifts), kExpected);
  }
  if (spec.wrap_sums) return WrongField("conv.wrap_sums", "set", kExpected);
  if (!spec.wide_bias.empty()) {
    return WrongField("conv.wide_bias", "set", kExpected);
  }
  return absl::OkStatus();
}

absl::StatusOr<CheckedLayer> Check(const ConvSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget) {
  if (spec.dynamic_quantization != DynamicQuantization::kNone) {
    return CheckDynamicConv(spec, input, /*per_pixel=*/false, budget);
  }
  if (!Is8Bit(input.data_type) && !IsFloat(input.data_type)) {
    return WrongField("input.data_type", Text(input.data_type),
                      "INT8, UINT8, FLOAT32 or FLOAT16 for conv");
  }
  if (!spec.weights) return WrongField("conv.weights", "unset", "a tensor");
  QCONV_ASSIGN_OR_RETURN(
      const ConvShape shape,
      CheckConvShape(input, *spec.weights, spec.window, spec.groups, "conv"));
  if (IsFloat(input.data_type)) {
    return CheckFloatConv(spec, shape, input.data_type, *spec.weights, budget);
  }
  return CheckInt8Conv(spec, shape, input, *spec.weights, budget);
}

absl::StatusOr<Geometry> GeometryOf(const Int8Conv& layer, InputShapes inputs) {
  QCONV_ASSIGN_OR_RETURN(Geometry geometry,
                         ConvGeometry(layer.shape, inputs.front()));
  return WithBias(std::move(geometry), layer.bias);
}

int64_t WorkOf(const Int8Conv& layer, const Geometry& geometry) {
  // A vector lane sums four products at a time.
  return ConvWork(layer.shape, geometry, RoundUp(layer.shape.group_inputs, 4));
}

absl::StatusOr<Geometry> GeometryOf(const FloatConv& layer,
                                    InputShapes inputs) {
  QCONV_ASSIGN_OR_RETURN(Geometry geometry,
                         ConvGeometry(layer.shape, inputs.front()));
  return WithBias(std::move(geometry), layer.bias);
}

int64_t WorkOf(const FloatConv& layer, const Geometry& geometry) {
  return ConvWork(layer.shape, geometry, layer.shape.group_inputs);
}

}  // namespace qconv
