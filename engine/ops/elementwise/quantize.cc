#include "engine/ops/elementwise/quantize.h"

#include <cmath>
#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

absl::Status CheckInverseScales(const std::vector<float>& scales,
                                int64_t channels) {
  QCONV_RETURN_IF_ERROR(CheckPerChannelCount("quantize.inverse_scales",
                                             std::ssize(scales), channels));
  for (size_t i = 0; i < scales.size(); ++i) {
    if (std::isfinite(scales[i]) && scales[i] > 0) continue;
    return WrongField(absl::StrCat("quantize.inverse_scales[", i, "]"),
                      Text(scales[i]), "a finite positive value");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const QuantizeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget) {
  if (!IsFloat(input.data_type)) {
    return WrongField("input.data_type", Text(input.data_type),
                      "FLOAT32 or FLOAT16 for quantize");
  }
  const DataType type = spec.output.data_type;
  if (!Is8Bit(type)) {
    return WrongField("quantize.output.data_type", Text(type), "INT8 or UINT8");
  }
  const int64_t channels = DimensionsOf(input).image.channels;
  Quantization stated = StatedQuantization(spec.output, type);
  QCONV_RETURN_IF_ERROR(CheckQuantization(spec.output.quantization, type,
                                          channels, ChannelAxis(input),
                                          "quantize.output"));
  if (stated.per_channel()) stated.axis = ChannelAxis(input);
  QCONV_ASSIGN_OR_RETURN(const OutputRange range,
                         CheckClamp(spec.output, type, "quantize.output"));
  QCONV_RETURN_IF_ERROR(CheckInverseScales(spec.inverse_scales, channels));
  QCONV_RETURN_IF_ERROR(
      budget.Reserve(channels * kQuantizationBytes, "quantize"));

  const bool multiplies = !spec.inverse_scales.empty();
  Quantize quantize = {
      .input_type = input.data_type,
      .output_type = type,
      .multiplies = multiplies,
      .ties_away = spec.ties_away,
      .scales = ForEachChannel(multiplies ? spec.inverse_scales : stated.scales,
                               channels, 1.F),
      .zero_points = ForEachChannel(stated.zero_points, channels, 0),
      .min = range.min,
      .max = range.max};
  return CheckedLayer{.layer = std::move(quantize),
                      .output_type = type,
                      .output_quantization = std::move(stated)};
}

absl::StatusOr<Geometry> GeometryOf(const Quantize& /*layer*/,
                                    InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const Quantize& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
