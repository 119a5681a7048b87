// The operators `max_pool` and `average_pool`, which differ only in a Reducer.

#ifndef QCONV_ENGINE_OPS_REDUCTIONS_POOLING_H_
#define QCONV_ENGINE_OPS_REDUCTIONS_POOLING_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/ops/window.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {

struct MaxPoolSpec {
  static constexpr std::string_view kName = "max_pool";

  std::vector<int32_t> kernel = {};
  WindowSpec window = {};
  bool ceil_mode = false;
  Activation activation = Activation::kNone;
};

absl::StatusOr<CheckedLayer> Check(const MaxPoolSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

struct AveragePoolSpec {
  static constexpr std::string_view kName = "average_pool";

  std::vector<int32_t> kernel = {};
  WindowSpec window = {};
  bool ceil_mode = false;
  Activation activation = Activation::kNone;
  bool count_padding = false;
  OutputSpec output = {};
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const AveragePoolSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Pooling& layer, InputShapes inputs);
int64_t WorkOf(const Pooling& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REDUCTIONS_POOLING_H_
