#include "engine/ops/elementwise/requantize.h"

#include "base/status_macros.h"
#include "engine/ops/elementwise/arithmetic.h"
#include "engine/ops/elementwise/table.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/conv.h"

namespace qconv {

absl::StatusOr<CheckedLayer> Check(const RequantizeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_ASSIGN_OR_RETURN(const OutputRange range,
                         CheckBytesToBytes(input, spec.output, "requantize"));
  QCONV_RETURN_IF_ERROR(CheckPerTensor(input.quantization, "input"));
  const Quantization& stated = spec.output.quantization;
  if (stated.scales.empty() && input.quantization.scale() != 1) {
    return WrongField("requantize.output.quantization.scales", "empty",
                      "a scale, as the input has one");
  }
  const DataType type = TypeOr(spec.output.data_type, input.data_type);
  return CheckedLookup(
      RequantizingLookup(spec.arithmetic,
                         ByteFormat::Of(input.data_type, input.quantization),
                         ByteFormat::Of(type, stated), range.min, range.max),
      spec.output);
}

}  // namespace qconv
