#include "engine/ops/reductions/reducer.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/ops/reductions/input_check.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/conv.h"

namespace qconv {
namespace {

// So many 8-bit elements have an exact sum in 32 bits.
constexpr int64_t kMaxAveraged = 1 << 23;

}  // namespace

absl::StatusOr<Reducer> CheckReducer(std::string_view layer,
                                     const TensorInfo& input, OutputSpec output,
                                     Activation activation,
                                     CheckedLayer& checked) {
  QCONV_RETURN_IF_ERROR(CheckReducedInput(input, layer));
  QCONV_RETURN_IF_ERROR(CheckPerTensor(input.quantization, "input"));
  const DataType type = input.data_type;
  const std::string field = absl::StrCat(layer, ".output");
  if (TypeOr(output.data_type, type) != type) {
    return WrongField(field + ".data_type", Text(output.data_type),
                      "the input's, ", Text(type));
  }
  if (activation == Activation::kHardSwish ||
      activation == Activation::kSigmoid) {
    return WrongField(absl::StrCat(layer, ".activation"), Text(activation),
                      "RELU, RELU6 or none");
  }
  if (output.quantization.empty()) output.quantization = input.quantization;
  const float output_scale = output.quantization.scale();
  Requantization stage;
  stage.activation = activation;
  QCONV_ASSIGN_OR_RETURN(stage.range, CheckOutput(output, type, field));
  if (Is8Bit(type)) {
    QCONV_RETURN_IF_ERROR(FoldActivation(layer, output_scale, stage));
  }
  checked.output_type = type;
  checked.output_quantization = StatedQuantization(output, type);
  return Reducer{.type = type,
                 .activation = stage.activation,
                 .input_zero_point = input.quantization.zero_point(),
                 .input_scale = input.quantization.scale(),
                 .output_scale = output_scale,
                 .range = stage.range};
}

absl::Status CheckAveraged(const Reducer& reducer, int64_t count,
                           std::string_view what) {
  if (IsFloat(reducer.type) || reducer.method == Reducer::Method::kMax) {
    return absl::OkStatus();
  }
  return CheckLimit(what, count, "8-bit elements in an average", kMaxAveraged);
}

}  // namespace qconv
