#include "engine/ops/conv/fully_connected.h"

#include <utility>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/conv/dynamic.h"
#include "engine/ops/reductions/input_check.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

// Checks all that a convolution would describe in four dimensions.
absl::Status CheckShapes(const FullyConnectedSpec& spec,
                         const TensorInfo& input) {
  if (input.shape.size() == 4 && input.layout != Layout::kNhwc) {
    return WrongField("input.layout", Text(input.layout),
                      "NHWC for fully_connected");
  }
  if (!spec.weights)
    return WrongField("fully_connected.weights", "unset", "a tensor");
  TensorView matrix = *spec.weights;
  const std::vector<int64_t>& shape = matrix.info.shape;
  if (shape.size() != 2 || shape[1] != input.shape.back()) {
    return WrongField("fully_connected.weights.shape", Text(shape), "[O, ",
                      input.shape.back(), "], as the input's shape is ",
                      Text(input.shape));
  }
  matrix.info.quantization = {};
  QCONV_RETURN_IF_ERROR(
      CheckTensor(matrix, TensorRole::kWeights, "fully_connected.weights"));
  if (spec.bias && spec.bias->info.shape != std::vector{shape[0]}) {
    return WrongField("fully_connected.bias.shape", Text(spec.bias->info.shape),
                      "[", shape[0], "]");
  }
  return absl::OkStatus();
}

ConvSpec AsConv(const FullyConnectedSpec& spec) {
  TensorView weights = spec.weights.value_or(TensorView{});
  weights.info.shape.insert(weights.info.shape.begin() + 1, {1, 1});
  weights.info.layout = Layout::kOhwi;
  return {.weights = std::move(weights),
          .bias = spec.bias,
          .window = {},
          .activation = spec.activation,
          .output = spec.output,
          .rounding = spec.rounding,
          .multipliers = spec.multipliers,
          .shifts = spec.shifts,
          .wrap_sums = spec.wrap_sums,
          .wide_bias = spec.wide_bias,
          .dynamic_quantization = spec.dynamic_quantization};
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const FullyConnectedSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget) {
  QCONV_RETURN_IF_ERROR(CheckReducedInput(input, "fully_connected"));
  QCONV_RETURN_IF_ERROR(CheckShapes(spec, input));
  TensorInfo image = input;
  image.layout = Layout::kNhwc;
  image.shape = ShapeOf(DimensionsOf(input), image.layout);
  const bool per_row =
      spec.dynamic_quantization > DynamicQuantization::kOnnxRuntime;
  absl::StatusOr<CheckedLayer> checked =
      per_row
          ? CheckDynamicConv(AsConv(spec), image, /*per_pixel=*/true, budget)
          : Check(AsConv(spec), image, budget);
  if (!checked.ok())
    return ForNode(FullyConnectedSpec::kName, checked.status());
  checked->output_shape = input.shape;
  checked->output_shape.back() = spec.weights->info.shape[0];
  checked->output_layout = input.layout;
  return checked;
}

}  // namespace qconv
