// The operator `rearrange`, and the OpenCopy that it shares with `slice`.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_REARRANGE_H_
#define QCONV_ENGINE_OPS_MOVEMENT_REARRANGE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {

struct RearrangeSpec {
  static constexpr std::string_view kName = "rearrange";

  std::vector<std::vector<int64_t>> splits = {};
  std::vector<std::vector<int32_t>> joins = {};
  Layout layout = Layout::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const RearrangeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

// OpenCopy's number for an axis of a tensor of 3 or 4 dimensions.
int CopiedAxis(const TensorInfo& info, int axis);

// `layer`, or the StridedCopy that it is if `input` has a fixed size. Of
// `output`, only the rank and the layout count.
absl::StatusOr<CheckedLayer> CopyingAtAnySize(OpenCopy layer,
                                              const TensorInfo& input,
                                              TensorInfo output);

absl::StatusOr<Geometry> GeometryOf(const OpenCopy& layer, InputShapes inputs);
int64_t WorkOf(const OpenCopy& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_REARRANGE_H_
