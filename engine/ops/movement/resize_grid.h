// What `resize` and `resize_bilinear` share: the output's size and coordinates.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_RESIZE_GRID_H_
#define QCONV_ENGINE_OPS_MOVEMENT_RESIZE_GRID_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {

// Checks the fields of these names in the operator `name`, and its input.
absl::StatusOr<ResizeGrid> CheckGrid(std::string_view name,
                                     const TensorInfo& input,
                                     std::span<const int64_t> sizes,
                                     std::span<const float> scales,
                                     Coordinates coordinates,
                                     Arithmetic arithmetic);

absl::StatusOr<Geometry> ResizedGeometry(std::string_view name,
                                         const ResizeGrid& grid,
                                         InputShapes inputs);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_RESIZE_GRID_H_
