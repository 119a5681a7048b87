// The operator `pad`.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_PAD_H_
#define QCONV_ENGINE_OPS_MOVEMENT_PAD_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {

struct PadSpec {
  static constexpr std::string_view kName = "pad";

  std::vector<int64_t> before = {};
  std::vector<int64_t> after = {};
  std::optional<float> value = std::nullopt;
};

absl::StatusOr<CheckedLayer> Check(const PadSpec& spec, const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Padding& layer, InputShapes inputs);
int64_t WorkOf(const Padding& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_PAD_H_
