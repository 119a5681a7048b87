// The operator `gather`.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_GATHER_H_
#define QCONV_ENGINE_OPS_MOVEMENT_GATHER_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {

struct GatherSpec {
  static constexpr std::string_view kName = "gather";

  int32_t axis = 0;
  std::optional<TensorView> indices = std::nullopt;
};

absl::StatusOr<CheckedLayer> Check(const GatherSpec& spec, LayerInputs inputs,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Gather& layer, InputShapes inputs);
int64_t WorkOf(const Gather& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_GATHER_H_
