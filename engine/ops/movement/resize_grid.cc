#include "engine/ops/movement/resize_grid.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

absl::Status CheckSize(std::string_view name, std::span<const int64_t> sizes,
                       std::span<const float> scales, ResizeGrid& grid) {
  if (scales.empty()) {
    if (sizes.size() != 2 || std::ranges::min(sizes) < 1) {
      return WrongField(absl::StrCat(name, ".sizes"), Text(sizes),
                        "a positive height and width, or else scales");
    }
    grid.y.size = sizes[0];
    grid.x.size = sizes[1];
    return absl::OkStatus();
  }
  if (!sizes.empty()) {
    return WrongField(absl::StrCat(name, ".sizes"), Text(sizes),
                      "none beside scales");
  }
  if (scales.size() != 2 || !std::ranges::all_of(scales, [](float scale) {
        return std::isfinite(scale) && scale > 0;
      })) {
    return WrongField(absl::StrCat(name, ".scales"), Text(scales),
                      "2 finite positive values");
  }
  grid.y.scale = scales[0];
  grid.x.scale = scales[1];
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ResizedSide(std::string_view name,
                                    const ResizeGrid::Axis& axis,
                                    int64_t input) {
  if (axis.size != 0) return axis.size;
  if (input == kAnySize) return kAnySize;
  const float size = axis.scale * static_cast<float>(input);
  if (size < 1) {
    return WrongField(absl::StrCat("a value of ", name, ".scales"),
                      Text(axis.scale),
                      "one that leaves something of a side of ", input);
  }
  return size < 0x1p62F ? static_cast<int64_t>(size) : kSaturated;
}

}  // namespace

absl::StatusOr<ResizeGrid> CheckGrid(std::string_view name,
                                     const TensorInfo& input,
                                     std::span<const int64_t> sizes,
                                     std::span<const float> scales,
                                     Coordinates coordinates,
                                     Arithmetic arithmetic) {
  QCONV_RETURN_IF_ERROR(CheckMovable(input, "input"));
  if (input.shape.size() != 4) {
    return WrongField("input.shape", Text(input.shape), "4 dimensions for ",
                      name);
  }
  ResizeGrid grid;
  if (coordinates != Coordinates::kUnspecified) grid.coordinates = coordinates;
  if (!IsOnnxRuntime(arithmetic)) {
    grid.arithmetic = arithmetic;
    if (coordinates == Coordinates::kPytorchHalfPixel) {
      return WrongField(absl::StrCat(name, ".coordinates"), Text(coordinates),
                        "ASYMMETRIC, HALF_PIXEL or ALIGN_CORNERS for ",
                        Text(arithmetic));
    }
  }
  QCONV_RETURN_IF_ERROR(CheckSize(name, sizes, scales, grid));
  return grid;
}

absl::StatusOr<Geometry> ResizedGeometry(std::string_view name,
                                         const ResizeGrid& grid,
                                         InputShapes inputs) {
  ImageShape output = inputs.front();
  QCONV_ASSIGN_OR_RETURN(output.height,
                         ResizedSide(name, grid.y, output.height));
  QCONV_ASSIGN_OR_RETURN(output.width, ResizedSide(name, grid.x, output.width));
  return Limited(inputs.front(), output);
}

}  // namespace qconv
