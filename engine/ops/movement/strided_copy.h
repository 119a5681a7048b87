// What `reshape`, `transpose` and `slice` share: each becomes a StridedCopy.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_STRIDED_COPY_H_
#define QCONV_ENGINE_OPS_MOVEMENT_STRIDED_COPY_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/open_copy.h"
#include "kernels/layers/types.h"

namespace qconv {

// An output of `shape`, batch included, in the `layout` under `node`.
absl::StatusOr<TensorInfo> OutputInfo(std::vector<int64_t> shape, Layout layout,
                                      std::string_view node);

// The input's strides by axis of `shape`, in elements of an image. An open size
// is refused, with `purpose` as the reason.
absl::StatusOr<std::vector<int64_t>> Strides(const TensorInfo& input,
                                             std::string_view purpose);

CheckedLayer Copying(StridedCopy copy, const TensorInfo& input,
                     const TensorInfo& output);

// Reads element (i, j, ...) of `output` at i * strides[1] + j * strides[2]...
CheckedLayer Gathering(const TensorInfo& input, const TensorInfo& output,
                       std::span<const int64_t> strides, int64_t first);

absl::StatusOr<Geometry> GeometryOf(const StridedCopy& layer,
                                    InputShapes inputs);
int64_t WorkOf(const StridedCopy& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_STRIDED_COPY_H_
