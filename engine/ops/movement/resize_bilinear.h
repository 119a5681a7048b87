// The operator `resize_bilinear`.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_RESIZE_BILINEAR_H_
#define QCONV_ENGINE_OPS_MOVEMENT_RESIZE_BILINEAR_H_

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

struct ResizeBilinearSpec {
  static constexpr std::string_view kName = "resize_bilinear";

  std::vector<int64_t> sizes = {};
  std::vector<float> scales = {};
  Coordinates coordinates = Coordinates::kUnspecified;
  Arithmetic arithmetic = Arithmetic::kUnspecified;
  bool truncate = false;
};

absl::StatusOr<CheckedLayer> Check(const ResizeBilinearSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const BilinearResize& layer,
                                    InputShapes inputs);
int64_t WorkOf(const BilinearResize& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_RESIZE_BILINEAR_H_
