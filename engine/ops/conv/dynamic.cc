#include "engine/ops/conv/dynamic.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/conv/bias.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/window.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

absl::Status CheckFields(const ConvSpec& spec, const TensorInfo& input) {
  for (const auto& [field, type] :
       {std::pair("input.data_type", input.data_type),
        std::pair("conv.output.data_type",
                  TypeOr(spec.output.data_type, DataType::kFloat32))}) {
    if (type == DataType::kFloat32) continue;
    return WrongField(field, Text(type),
                      "FLOAT32 with conv.dynamic_quantization");
  }
  if (!spec.weights) return WrongField("conv.weights", "unset", "a tensor");
  if (const DataType type = spec.weights->info.data_type; !Is8Bit(type)) {
    return WrongField("conv.weights.data_type", Text(type),
                      "INT8 or UINT8 with conv.dynamic_quantization");
  }
  if (spec.bias && spec.bias->info.shape.size() != 1) {
    return WrongField("conv.bias.shape", Text(spec.bias->info.shape),
                      "one dimension with conv.dynamic_quantization");
  }
  QCONV_RETURN_IF_ERROR(
      CheckOutput(spec.output, DataType::kFloat32, "conv.output").status());
  return RefuseRequantization(spec);
}

// The convolution of the padded codes, to their sums.
absl::StatusOr<CheckedLayer> CheckSums(const ConvSpec& spec, TensorInfo codes,
                                       ModelBudget& budget) {
  codes.data_type = DataType::kUint8;
  ConvSpec sums;
  sums.weights = spec.weights;
  sums.window.strides = spec.window.strides;
  sums.window.dilations = spec.window.dilations;
  sums.groups = spec.groups;
  sums.flip_kernel = spec.flip_kernel;
  sums.output.data_type = DataType::kInt32;
  sums.wrap_sums = true;
  return Check(sums, codes, budget);
}

std::vector<int32_t> WeightSums(const Int8Conv& conv) {
  std::vector<int32_t> sums(conv.shape.output_channels());
  const int64_t depth = conv.shape.depth();
  for (int channel = 0; channel < conv.shape.output_channels(); ++channel) {
    int64_t sum = -depth * conv.weight_zero_points[channel];
    for (int64_t i = 0; i < depth; ++i)
      sum += conv.weights[channel * depth + i];
    sums[channel] = static_cast<int32_t>(sum);
  }
  return sums;
}

// As far as the last window reaches, and no less than the input.
int64_t PaddedSize(const WindowAxis& axis, int pad_before, int64_t inputs,
                   int64_t outputs) {
  if (inputs == kAnySize) return kAnySize;
  return std::max(pad_before + inputs,
                  (outputs - 1) * axis.stride + axis.span());
}

}  // namespace

absl::StatusOr<CheckedLayer> CheckDynamicConv(const ConvSpec& spec,
                                              const TensorInfo& input,
                                              bool per_pixel,
                                              ModelBudget& budget) {
  QCONV_RETURN_IF_ERROR(CheckFields(spec, input));
  QCONV_ASSIGN_OR_RETURN(
      const ConvShape shape,
      CheckConvShape(input, *spec.weights, spec.window, spec.groups, "conv"));
  QCONV_ASSIGN_OR_RETURN(CheckedLayer sums, CheckSums(spec, input, budget));
  const int channels = shape.output_channels();
  QCONV_ASSIGN_OR_RETURN(
      Bias<float> bias,
      CheckFloatBias(spec.bias, DataType::kFloat32, channels, budget));
  QCONV_RETURN_IF_ERROR(budget.Reserve(int64_t{8} * channels, "conv.weights"));

  const DynamicQuantization rule = spec.dynamic_quantization;
  CheckedLayer checked = {
      .layer =
          ScaleSums{.chained = rule == DynamicQuantization::kLiteRtChained,
                    .activation = spec.activation,
                    .weight_sums = WeightSums(std::get<Int8Conv>(sums.layer)),
                    .weight_scales = ForEachChannel(
                        spec.weights->info.quantization.scales, channels, 1.F),
                    .bias = std::move(bias.per_channel)},
      .output_type = DataType::kFloat32};
  // Input 0 becomes the codes and then their sums, and input 1 the scale.
  std::vector<Preparation>& steps = checked.preparations;
  if (!per_pixel) {
    steps.push_back({.input = 1,
                     .layer = Extremes{},
                     .output_type = DataType::kFloat32,
                     .reads = {0}});
  }
  steps.push_back({.input = 1,
                   .layer = ChooseScale{rule, per_pixel},
                   .output_type = DataType::kFloat32,
                   .reads = {per_pixel ? 0 : 1}});
  steps.push_back({.layer = QuantizeByScale{rule, shape},
                   .output_type = DataType::kUint8,
                   .reads = {0, 1}});
  steps.push_back(
      {.layer = std::move(sums.layer), .output_type = DataType::kInt32});
  return checked;
}

absl::StatusOr<Geometry> GeometryOf(const Extremes& /*layer*/,
                                    InputShapes inputs) {
  const ImageShape& input = inputs.front();
  int64_t parts = kAnySize;
  if (!IsOpen(input)) {
    const int64_t elements = ElementCount(input);
    parts = CeilDiv(elements, Extremes::PartElements(elements));
  }
  return Geometry{.input = input, .output = {1, parts, 2}};
}

int64_t WorkOf(const Extremes& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.input);
}

absl::StatusOr<Geometry> GeometryOf(const ChooseScale& layer,
                                    InputShapes inputs) {
  ImageShape output = layer.per_pixel ? inputs.front() : ImageShape{};
  output.channels = ChosenScale::kChannels;
  return Geometry{.input = inputs.front(), .output = output};
}

int64_t WorkOf(const ChooseScale& /*layer*/, const Geometry& geometry) {
  return SaturatingProduct({geometry.input.pixels(),
                            RoundUp(geometry.input.channels, kVectorChannels)});
}

absl::StatusOr<Geometry> GeometryOf(const QuantizeByScale& layer,
                                    InputShapes inputs) {
  const ImageShape& input = inputs.front();
  QCONV_ASSIGN_OR_RETURN(Geometry geometry, ConvGeometry(layer.shape, input));
  geometry.output = {PaddedSize(layer.shape.y, geometry.pad_top, input.height,
                                geometry.output.height),
                     PaddedSize(layer.shape.x, geometry.pad_left, input.width,
                                geometry.output.width),
                     input.channels};
  return geometry;
}

int64_t WorkOf(const QuantizeByScale& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

absl::StatusOr<Geometry> GeometryOf(const ScaleSums& /*layer*/,
                                    InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const ScaleSums& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
