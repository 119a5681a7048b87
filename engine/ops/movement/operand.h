// What the checks of this folder share: how a tensor's axes, which a client
// counts in its `shape`, lie in an image between layers.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_OPERAND_H_
#define QCONV_ENGINE_OPS_MOVEMENT_OPERAND_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"

namespace qconv {

// The result may be kSaturated. No size may be open.
int64_t Product(std::span<const int64_t> sizes);

// Keeps every stride and position far from overflow.
absl::Status CheckElementCount(std::string_view what, int64_t count);

// Refuses BIT, and quantization by channel. `field` names the input.
absl::Status CheckMovable(const TensorInfo& input, std::string_view field);

// The index into `shape` that `axis`, which may be negative, stands for. It
// must not be the batch.
absl::StatusOr<int> CheckAxis(const TensorInfo& input, int axis,
                              std::string_view field);

// The indices into `shape` of the axes but the batch, outermost in an image
// first.
std::vector<int> StoredOrder(const TensorInfo& info);

// The size of an image that holds `axis` of `shape`, which is not the batch.
int64_t ImageShape::* ImageAxis(const TensorInfo& info, int axis);

// `layer` with an output of the type and the quantization of `input`.
CheckedLayer Moving(Layer layer, const TensorInfo& input);

// Refuses an open size, and a layout that stores the axes in another order than
// that of `shape`. `field` names the input, and `node` its reader.
absl::Status CheckFixedAndInOrder(const TensorInfo& input,
                                  std::string_view field,
                                  std::string_view node);

// A tensor of `shape` that stores its axes in that order.
TensorInfo InOrder(std::vector<int64_t> shape);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_OPERAND_H_
