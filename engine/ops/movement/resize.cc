#include "engine/ops/movement/resize.h"

#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/resize_grid.h"
#include "engine/tensor/errors.h"

namespace qconv {

absl::StatusOr<CheckedLayer> Check(const ResizeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_ASSIGN_OR_RETURN(
      const ResizeGrid grid,
      CheckGrid(ResizeSpec::kName, input, spec.sizes, spec.scales,
                spec.coordinates, spec.arithmetic));
  Resize layer = {.type = input.data_type, .grid = grid};
  if (spec.nearest != Nearest::kUnspecified) layer.nearest = spec.nearest;
  const Nearest tflite = grid.coordinates == Coordinates::kAsymmetric
                             ? Nearest::kFloor
                             : Nearest::kTiesUp;
  if (grid.arithmetic != Arithmetic::kOnnxRuntime && layer.nearest != tflite) {
    return WrongField("resize.nearest", Text(spec.nearest), Text(tflite),
                      ", the only one that ", Text(grid.arithmetic),
                      " has for these coordinates");
  }
  return Moving(layer, input);
}

absl::StatusOr<Geometry> GeometryOf(const Resize& layer, InputShapes inputs) {
  return ResizedGeometry(ResizeSpec::kName, layer.grid, inputs);
}

int64_t WorkOf(const Resize& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
