// The operator `transpose`.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_TRANSPOSE_H_
#define QCONV_ENGINE_OPS_MOVEMENT_TRANSPOSE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {

struct TransposeSpec {
  static constexpr std::string_view kName = "transpose";

  std::vector<int32_t> permutation = {};
  Layout layout = Layout::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const TransposeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_TRANSPOSE_H_
