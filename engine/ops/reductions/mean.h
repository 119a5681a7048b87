// The operator `mean`.

#ifndef QCONV_ENGINE_OPS_REDUCTIONS_MEAN_H_
#define QCONV_ENGINE_OPS_REDUCTIONS_MEAN_H_

#include <cstdint>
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

struct MeanSpec {
  static constexpr std::string_view kName = "mean";

  std::vector<int32_t> axes = {};
  bool keep_axes = false;
  OutputSpec output = {};
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const MeanSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Mean& layer, InputShapes inputs);
int64_t WorkOf(const Mean& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REDUCTIONS_MEAN_H_
