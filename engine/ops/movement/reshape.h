// The operator `reshape`.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_RESHAPE_H_
#define QCONV_ENGINE_OPS_MOVEMENT_RESHAPE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {

struct ReshapeSpec {
  static constexpr std::string_view kName = "reshape";

  std::vector<int64_t> shape = {};
  Layout layout = Layout::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const ReshapeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_RESHAPE_H_
