#include "engine/ops/reductions/layer_norm.h"

#include <cmath>
#include <iterator>
#include <utility>

#include "absl/status/status.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/reductions/input_check.h"
#include "engine/tensor/errors.h"

namespace qconv {

absl::StatusOr<CheckedLayer> Check(const LayerNormSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget) {
  constexpr std::string_view kName = LayerNormSpec::kName;
  const DataType type = TypeOr(spec.output.data_type, input.data_type);
  QCONV_RETURN_IF_ERROR(CheckBytesOrFloat32(input.data_type, "input", kName));
  QCONV_RETURN_IF_ERROR(CheckReducedInput(input, kName));
  QCONV_RETURN_IF_ERROR(CheckPerTensor(input.quantization, "input"));
  QCONV_RETURN_IF_ERROR(CheckBytesOrFloat32(type, "layer_norm.output", kName));
  QCONV_ASSIGN_OR_RETURN(const OutputRange range,
                         CheckOutput(spec.output, type, "layer_norm.output"));
  const float epsilon = spec.epsilon.value_or(1e-5F);
  if (!std::isfinite(epsilon) || epsilon < 0) {
    return WrongField("layer_norm.epsilon", Text(epsilon),
                      "a finite value of at least 0");
  }
  const int64_t channels = DimensionsOf(input).image.channels;
  QCONV_RETURN_IF_ERROR(CheckPerChannelCount(
      "layer_norm.scales", std::ssize(spec.scales), channels));
  QCONV_RETURN_IF_ERROR(CheckPerChannelCount(
      "layer_norm.offsets", std::ssize(spec.offsets), channels));
  QCONV_RETURN_IF_ERROR(budget.Reserve(8 * channels, kName));
  LayerNorm layer = {.input_type = input.data_type,
                     .output_type = type,
                     .input_scale = input.quantization.scale(),
                     .input_zero_point = input.quantization.zero_point(),
                     .epsilon = epsilon,
                     .scales = ForEachChannel(spec.scales, channels, 1.F),
                     .offsets = ForEachChannel(spec.offsets, channels, 0.F),
                     .output_scale = spec.output.quantization.scale(),
                     .range = range};
  return CheckedLayer{
      .layer = std::move(layer),
      .output_type = type,
      .output_quantization = StatedQuantization(spec.output, type)};
}

absl::StatusOr<Geometry> GeometryOf(const LayerNorm& /*layer*/,
                                    InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const LayerNorm& /*layer*/, const Geometry& geometry) {
  // The mean, the variance and the result.
  constexpr int kPasses = 3;
  return SaturatingProduct({geometry.input.pixels(),
                            RoundUp(geometry.input.channels, kVectorChannels),
                            kPasses});
}

}  // namespace qconv
