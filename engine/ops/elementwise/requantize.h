// The operator `requantize`, which becomes a Lookup.

#ifndef QCONV_ENGINE_OPS_ELEMENTWISE_REQUANTIZE_H_
#define QCONV_ENGINE_OPS_ELEMENTWISE_REQUANTIZE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {

struct RequantizeSpec {
  static constexpr std::string_view kName = "requantize";

  OutputSpec output = {};
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const RequantizeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_ELEMENTWISE_REQUANTIZE_H_
