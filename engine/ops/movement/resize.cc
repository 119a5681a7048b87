#include "engine/ops/movement/resize.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

template <typename Enum>
Enum OrDefault(Enum value, Enum fallback) {
  return value == Enum::kUnspecified ? fallback : value;
}

absl::Status CheckSize(const ResizeSpec& spec, Resize& layer) {
  if (spec.scales.empty()) {
    if (spec.sizes.size() != 2 || std::ranges::min(spec.sizes) < 1) {
      return WrongField("resize.sizes", Text(spec.sizes),
                        "a positive height and width, or else scales");
    }
    layer.y.size = spec.sizes[0];
    layer.x.size = spec.sizes[1];
    return absl::OkStatus();
  }
  if (!spec.sizes.empty()) {
    return WrongField("resize.sizes", Text(spec.sizes), "none beside scales");
  }
  if (spec.scales.size() != 2 ||
      !std::ranges::all_of(spec.scales, [](float scale) {
        return std::isfinite(scale) && scale > 0;
      })) {
    return WrongField("resize.scales", Text(spec.scales),
                      "2 finite positive values");
  }
  layer.y.scale = spec.scales[0];
  layer.x.scale = spec.scales[1];
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ResizedSide(const Resize::Axis& axis, int64_t input) {
  if (axis.size != 0) return axis.size;
  if (input == kAnySize) return kAnySize;
  const float size = axis.scale * static_cast<float>(input);
  if (size < 1) {
    return WrongField("a value of resize.scales", Text(axis.scale),
                      "one that leaves something of a side of ", input);
  }
  return size < 0x1p62F ? static_cast<int64_t>(size) : kSaturated;
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const ResizeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_RETURN_IF_ERROR(CheckMovable(input, "input"));
  if (input.shape.size() != 4) {
    return WrongField("input.shape", Text(input.shape),
                      "4 dimensions for resize");
  }
  Resize layer = {
      .type = input.data_type,
      .coordinates = OrDefault(spec.coordinates, Coordinates::kAsymmetric),
      .nearest = OrDefault(spec.nearest, Nearest::kFloor),
      .arithmetic = OrDefault(spec.arithmetic, Arithmetic::kOnnxRuntime)};
  QCONV_RETURN_IF_ERROR(CheckSize(spec, layer));
  const Nearest tflite = layer.coordinates == Coordinates::kAsymmetric
                             ? Nearest::kFloor
                             : Nearest::kTiesUp;
  if (layer.arithmetic != Arithmetic::kOnnxRuntime && layer.nearest != tflite) {
    return WrongField("resize.nearest", Text(spec.nearest), Text(tflite),
                      ", the only one that ", Text(layer.arithmetic),
                      " has for these coordinates");
  }
  return Moving(layer, input);
}

absl::StatusOr<Geometry> GeometryOf(const Resize& layer, InputShapes inputs) {
  ImageShape output = inputs.front();
  QCONV_ASSIGN_OR_RETURN(output.height, ResizedSide(layer.y, output.height));
  QCONV_ASSIGN_OR_RETURN(output.width, ResizedSide(layer.x, output.width));
  return Limited(inputs.front(), output);
}

int64_t WorkOf(const Resize& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
