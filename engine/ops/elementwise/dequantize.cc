#include "engine/ops/elementwise/dequantize.h"

#include <utility>

#include "base/status_macros.h"
#include "engine/ops/elementwise/quantize.h"
#include "engine/ops/output_spec.h"
#include "engine/tensor/errors.h"

namespace qconv {

absl::StatusOr<CheckedLayer> Check(const DequantizeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget) {
  if (!Is8Bit(input.data_type)) {
    return WrongField("input.data_type", Text(input.data_type),
                      "INT8 or UINT8 for dequantize");
  }
  const DataType type = TypeOr(spec.data_type, DataType::kFloat32);
  if (!IsFloat(type)) {
    return WrongField("dequantize.data_type", Text(type), "FLOAT32 or FLOAT16");
  }
  const int64_t channels = DimensionsOf(input).image.channels;
  QCONV_RETURN_IF_ERROR(CheckQuantization(spec.quantization, input.data_type,
                                          channels, ChannelAxis(input),
                                          "dequantize"));
  QCONV_RETURN_IF_ERROR(
      budget.Reserve(channels * kQuantizationBytes, "dequantize"));

  const Quantization& used =
      spec.quantization.empty() ? input.quantization : spec.quantization;
  Dequantize dequantize = {
      .input_type = input.data_type,
      .output_type = type,
      .scales = ForEachChannel(used.scales, channels, 1.F),
      .zero_points = ForEachChannel(used.zero_points, channels, 0)};
  return CheckedLayer{.layer = std::move(dequantize), .output_type = type};
}

absl::StatusOr<Geometry> GeometryOf(const Dequantize& /*layer*/,
                                    InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const Dequantize& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
