// The operator `resize`.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_RESIZE_H_
#define QCONV_ENGINE_OPS_MOVEMENT_RESIZE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {

struct ResizeSpec {
  static constexpr std::string_view kName = "resize";

  std::vector<int64_t> sizes = {};
  std::vector<float> scales = {};
  Coordinates coordinates = Coordinates::kUnspecified;
  Nearest nearest = Nearest::kUnspecified;
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const ResizeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Resize& layer, InputShapes inputs);
int64_t WorkOf(const Resize& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_RESIZE_H_
