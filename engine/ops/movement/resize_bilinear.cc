#include "engine/ops/movement/resize_bilinear.h"

#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/resize_grid.h"
#include "engine/ops/reductions/input_check.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

using Method = BilinearResize::Method;

// The runtimes have a kernel for each type, and ONNX Runtime for each layout.
Method MethodOf(const ResizeBilinearSpec& spec, const TensorInfo& input) {
  const bool floats = IsFloat(input.data_type);
  if (IsOnnxRuntime(spec.arithmetic)) {
    if (floats) return Method::kProducts;
    if (!spec.truncate) return Method::kDequantized;
    return input.layout == Layout::kNhwc ? Method::kFixedPoint
                                         : Method::kProducts;
  }
  if (spec.arithmetic == Arithmetic::kXnnpack) {
    return floats ? Method::kDifferences : Method::kFixedPoint;
  }
  return input.data_type == DataType::kInt8 ? Method::kFixedPoint
                                            : Method::kChained;
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const ResizeBilinearSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_RETURN_IF_ERROR(CheckReducedInput(input, ResizeBilinearSpec::kName));
  QCONV_ASSIGN_OR_RETURN(
      const ResizeGrid grid,
      CheckGrid(ResizeBilinearSpec::kName, input, spec.sizes, spec.scales,
                spec.coordinates, spec.arithmetic));
  if (spec.truncate &&
      !(Is8Bit(input.data_type) && IsOnnxRuntime(spec.arithmetic))) {
    return WrongField("resize_bilinear.truncate", "true",
                      "false, but for an 8-bit input with ONNXRUNTIME");
  }
  BilinearResize layer = {
      .type = input.data_type, .grid = grid, .method = MethodOf(spec, input)};
  if (layer.method == Method::kDequantized) {
    layer.scale = input.quantization.scale();
    layer.zero_point = input.quantization.zero_point();
  }
  return Moving(layer, input);
}

absl::StatusOr<Geometry> GeometryOf(const BilinearResize& layer,
                                    InputShapes inputs) {
  return ResizedGeometry(ResizeBilinearSpec::kName, layer.grid, inputs);
}

int64_t WorkOf(const BilinearResize& /*layer*/, const Geometry& geometry) {
  return SaturatingProduct({4, ElementCount(geometry.output)});
}

}  // namespace qconv
