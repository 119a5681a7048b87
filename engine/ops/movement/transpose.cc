#include "engine/ops/movement/transpose.h"

#include <algorithm>
#include <iterator>

#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/strided_copy.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

absl::StatusOr<std::vector<int>> CheckPermutation(
    const std::vector<int32_t>& permutation, int rank) {
  std::vector<int> axes;
  if (std::ssize(permutation) == rank) {
    for (const int32_t axis : permutation)
      axes.push_back(axis < 0 ? axis + rank : axis);
  }
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis) == 1 && axes.front() == 0) continue;
    return WrongField("transpose.permutation", Text(permutation),
                      "each of the input's ", rank,
                      " axes once, with the batch, 0, first");
  }
  return axes;
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const TransposeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_RETURN_IF_ERROR(CheckMovable(input, "input"));
  QCONV_ASSIGN_OR_RETURN(
      const std::vector<int> permutation,
      CheckPermutation(spec.permutation, static_cast<int>(input.shape.size())));
  const auto permuted = [&](const std::vector<int64_t>& values) {
    std::vector<int64_t> result;
    result.reserve(values.size());
    for (const int axis : permutation) result.push_back(values[axis]);
    return result;
  };
  QCONV_ASSIGN_OR_RETURN(
      const TensorInfo output,
      OutputInfo(permuted(input.shape), spec.layout, "transpose"));

  std::vector<int> sources = StoredOrder(output);
  for (int& axis : sources) axis = permutation[axis];
  if (sources == StoredOrder(input)) {
    return Copying({input.data_type}, input, output);
  }
  QCONV_ASSIGN_OR_RETURN(
      const std::vector<int64_t> strides,
      Strides(input, "for a transpose that does more than change the layout"));
  return Gathering(input, output, permuted(strides), /*first=*/0);
}

}  // namespace qconv
