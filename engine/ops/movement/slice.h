// The operator `slice`.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_SLICE_H_
#define QCONV_ENGINE_OPS_MOVEMENT_SLICE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/tensor/tensor.h"

namespace qconv {

struct SliceSpec {
  static constexpr std::string_view kName = "slice";

  std::vector<int64_t> starts = {};
  std::vector<int64_t> sizes = {};
  std::vector<int64_t> steps = {};
  std::vector<int64_t> ends = {};
};

absl::StatusOr<CheckedLayer> Check(const SliceSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_SLICE_H_
