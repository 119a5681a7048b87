// The pass ComposeCopies, of passes.h.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <ranges>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/graph/graph.h"
#include "engine/ops/movement/strided_copy.h"
#include "engine/ops/sizes.h"
#include "engine/passes/passes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

using Axis = StridedCopy::Axis;

// A position in a copy's output is a number with a digit for each axis.
struct Digit {
  Axis axis;
  // What one of it is worth in the output.
  int64_t worth = 1;
  // The largest that it becomes.
  int64_t reach = 0;
};

// Appends what `axis` of a later copy counts out through `digits`, which are
// innermost first. False if it does not step through whole digits.
bool AppendParts(Axis axis, std::vector<Digit>& digits, CopyAxes& axes) {
  CopyAxes parts;
  for (Digit& digit : digits) {
    const int64_t span = digit.worth * digit.axis.size;
    if (axis.size == 1 || axis.stride >= span) continue;
    if (axis.stride <= 0 || axis.stride % digit.worth != 0) return false;
    int64_t size = axis.size;
    if ((size - 1) * axis.stride >= span) {
      size = span / axis.stride;
      if (span % axis.stride != 0 || axis.size % size != 0) return false;
    }
    const int64_t step = axis.stride / digit.worth;
    digit.reach += (size - 1) * step;
    parts.push_back({size, step * digit.axis.stride});
    axis = {axis.size / size, span};
  }
  std::ranges::reverse_copy(parts, std::back_inserter(axes));
  return axis.size == 1;
}

// One copy for `first` and then `second`, if strides can say that.
std::optional<StridedCopy> Composed(const StridedCopy& first,
                                    StridedCopy second) {
  if (first.axes.empty()) return second;
  if (second.axes.empty()) {
    second.axes = first.axes;
    second.first_element = first.first_element;
    return second;
  }
  std::vector<Digit> digits;
  int64_t worth = 1;
  int64_t start = first.first_element;
  for (const Axis& axis : std::views::reverse(first.axes)) {
    digits.push_back({axis, worth, second.first_element / worth % axis.size});
    start += digits.back().reach * axis.stride;
    worth *= axis.size;
  }
  CopyAxes axes;
  for (const Axis& axis : second.axes) {
    if (!AppendParts(axis, digits, axes)) return std::nullopt;
  }
  // A carry would move the position by another stride.
  for (const Digit& digit : digits) {
    if (digit.reach >= digit.axis.size) return std::nullopt;
  }
  second.axes = Simplified(axes, /*elements=*/0);
  second.first_element = start;
  return second;
}

// Whether neighbouring outputs come from few cache lines, or are a plain
// transposition. Otherwise two copies are faster than one.
bool IsLocal(const CopyAxes& axes) {
  constexpr int64_t kNear = 16;
  constexpr int64_t kFewPlanes = 4;
  return axes.size() < 2 || std::abs(axes.back().stride) <= kNear ||
         axes.back().size <= kFewPlanes || axes.end()[-2].stride == 1;
}

}  // namespace

void ComposeCopies(Graph& graph) {
  const Dataflow flow = graph.Flow();
  const auto copy_of = [&](const GraphNode& node) {
    const auto* const copy = std::get_if<StridedCopy>(&node.layer);
    const TensorInfo& input = graph.tensors[node.inputs.front()];
    return copy != nullptr && node.preparations.empty() &&
                   copy->type != DataType::kBit &&
                   !IsOpen(DimensionsOf(input).image)
               ? copy
               : nullptr;
  };
  for (GraphNode& node : graph.nodes) {
    if (copy_of(node) == nullptr) continue;
    std::optional<StridedCopy> whole = *copy_of(node);
    whole->output = DimensionsOf(graph.tensors[node.output]).image;
    whole->input_elements.reset();
    std::vector<int> computes = node.computes;
    // Three copies may be local though no two of them are.
    for (int input = node.inputs.front();
         flow.SoleWriter(input) != Dataflow::kNone;) {
      const GraphNode& earlier = graph.nodes[flow.producer(input)];
      if (copy_of(earlier) == nullptr) break;
      whole = Composed(*copy_of(earlier), *whole);
      if (!whole) break;
      input = earlier.inputs.front();
      computes.insert(computes.begin(), earlier.computes.begin(),
                      earlier.computes.end());
      if (std::ssize(whole->axes) > StridedCopy::kMaxAxes ||
          !IsLocal(whole->axes))
        continue;
      StridedCopy copy = *whole;
      if (!copy.axes.empty()) {
        copy.axes = Simplified(
            copy.axes, DimensionsOf(graph.tensors[input]).image.elements());
      }
      node.is_copy = copy.axes.empty();
      node.layer = std::move(copy);
      node.inputs = {input};
      node.computes = computes;
    }
  }
}

}  // namespace qconv
