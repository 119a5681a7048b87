// The operator `concatenate`.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_CONCATENATE_H_
#define QCONV_ENGINE_OPS_MOVEMENT_CONCATENATE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {

struct ConcatenateSpec {
  static constexpr std::string_view kName = "concatenate";

  int32_t axis = 0;
  OutputSpec output = {};
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const ConcatenateSpec& spec,
                                   LayerInputs inputs, ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Concatenation& layer,
                                    InputShapes inputs);
int64_t WorkOf(const Concatenation& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_CONCATENATE_H_
