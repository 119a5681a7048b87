// The operator `activate`.

#ifndef QCONV_ENGINE_OPS_ELEMENTWISE_ACTIVATE_H_
#define QCONV_ENGINE_OPS_ELEMENTWISE_ACTIVATE_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"

namespace qconv {

struct ActivateSpec {
  static constexpr std::string_view kName = "activate";

  Activation activation = Activation::kNone;
  std::optional<float> min = std::nullopt;
  std::optional<float> max = std::nullopt;
  FloatFunction function = FloatFunction::kNone;
};

absl::StatusOr<CheckedLayer> Check(const ActivateSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Unary& layer, InputShapes inputs);
int64_t WorkOf(const Unary& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_ELEMENTWISE_ACTIVATE_H_
