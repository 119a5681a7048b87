#include "engine/ops/operators.h"

#include "engine/ops/conv/dynamic.h"
#include "engine/ops/conv/wide_sums.h"
#include "engine/ops/movement/relayout.h"
#include "engine/ops/movement/strided_copy.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"

namespace qconv {
namespace {

template <typename Spec>
concept HasOneInput =
    requires(const Spec& spec, const TensorInfo& input, ModelBudget& budget) {
      Check(spec, input, budget);
    };

absl::StatusOr<CheckedLayer> CheckNode(std::monostate /*unset*/,
                                       LayerInputs /*inputs*/,
                                       ModelBudget& /*budget*/) {
  return WrongField("layer", "unset", "conv or another kind of node");
}

template <typename Spec>
absl::StatusOr<CheckedLayer> CheckNode(const Spec& spec, LayerInputs inputs,
                                       ModelBudget& budget) {
  static_assert(!Spec::kName.empty());
  if constexpr (HasOneInput<Spec>) {
    if (inputs.size() != 1) {
      return WrongField("the number of inputs", inputs.size(), "1 for ",
                        Spec::kName);
    }
    return Check(spec, *inputs[0], budget);
  } else {
    return Check(spec, inputs, budget);
  }
}

}  // namespace

absl::StatusOr<CheckedLayer> CheckLayer(const LayerSpec& spec,
                                        LayerInputs inputs,
                                        ModelBudget& budget) {
  return std::visit(
      [&](const auto& kind) { return CheckNode(kind, inputs, budget); }, spec);
}

absl::StatusOr<Geometry> LayerGeometry(const Layer& layer, InputShapes inputs) {
  absl::StatusOr<Geometry> geometry = std::visit(
      [&](const auto& kind) { return GeometryOf(kind, inputs); }, layer);
  if (geometry.ok()) {
    geometry->other_inputs.assign(inputs.begin() + 1, inputs.end());
  }
  return geometry;
}

absl::Status ConstrainBatch(const Layer& layer, int64_t& batch) {
  const int64_t images = FullBiasOf(layer).count;
  if (images <= 1) return absl::OkStatus();
  if (batch == kAnySize) batch = images;
  if (batch == images) return absl::OkStatus();
  return WrongField("conv.bias.shape: the batch", images, "1 or the input's, ",
                    batch);
}

int64_t MultiplyAdds(const Layer& layer, const Geometry& geometry) {
  return std::visit([&](const auto& kind) { return WorkOf(kind, geometry); },
                    layer);
}

}  // namespace qconv
