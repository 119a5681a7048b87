// The operator `softmax`.

#ifndef QCONV_ENGINE_OPS_REDUCTIONS_SOFTMAX_H_
#define QCONV_ENGINE_OPS_REDUCTIONS_SOFTMAX_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {

struct SoftmaxSpec {
  static constexpr std::string_view kName = "softmax";

  std::optional<float> beta = std::nullopt;
  OutputSpec output = {};
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const SoftmaxSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Softmax& layer, InputShapes inputs);
int64_t WorkOf(const Softmax& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REDUCTIONS_SOFTMAX_H_
