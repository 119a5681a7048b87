// The operator `layer_norm`.

#ifndef QCONV_ENGINE_OPS_REDUCTIONS_LAYER_NORM_H_
#define QCONV_ENGINE_OPS_REDUCTIONS_LAYER_NORM_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {

struct LayerNormSpec {
  static constexpr std::string_view kName = "layer_norm";

  std::vector<float> scales = {};
  std::vector<float> offsets = {};
  std::optional<float> epsilon = std::nullopt;
  OutputSpec output = {};
};

absl::StatusOr<CheckedLayer> Check(const LayerNormSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const LayerNorm& layer, InputShapes inputs);
int64_t WorkOf(const LayerNorm& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REDUCTIONS_LAYER_NORM_H_
