#include "kernels/layers/reduction_terms.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>
#include <vector>

namespace qconv {
namespace {

// Loops over `axes` of a dense array, with neighbours merged.
Loops LoopsOver(const std::vector<int>& axes,
                const std::vector<int64_t>& sizes) {
  std::vector<Loop> merged;
  for (const int axis : axes) {
    Loop loop = {sizes[axis], 1};
    if (loop.count == 1) continue;
    for (int inner = axis + 1; inner < std::ssize(sizes); ++inner) {
      loop.step *= sizes[inner];
    }
    if (!merged.empty() && merged.back().step == loop.count * loop.step) {
      merged.back() = {merged.back().count * loop.count, loop.step};
    } else {
      merged.push_back(loop);
    }
  }
  Loops loops;
  std::ranges::copy_backward(merged, loops.end());
  return loops;
}

}  // namespace

Divisor DivisorOf(const Reducer& reducer, int64_t count) {
  Divisor divisor = {.count = std::max<int64_t>(count, 1)};
  const auto n = static_cast<float>(divisor.count);
  if (reducer.method == Reducer::Method::kFloatScale) {
    divisor.scale = reducer.input_scale / (reducer.output_scale * n);
  } else if (reducer.method == Reducer::Method::kFloatAffine) {
    divisor.scale = reducer.input_scale / reducer.output_scale * (1 / n);
    divisor.offset =
        static_cast<float>(reducer.range.zero_point) -
        static_cast<float>(reducer.input_zero_point * divisor.count) *
            divisor.scale;
  } else if (reducer.method == Reducer::Method::kFixedPoint) {
    const int width = std::bit_width(static_cast<uint64_t>(divisor.count));
    const int raised = std::min(width - 1, 31 + reducer.shift);
    divisor.multiplier = static_cast<int32_t>(
        (int64_t{reducer.multiplier} << raised) / divisor.count);
    divisor.shift = reducer.shift - raised;
  }
  return divisor;
}

Reducer ReducerAt(const Pooling& layer, const Geometry& geometry) {
  const auto is_whole = [](const WindowAxis& axis, int64_t size) {
    return axis.taps == size && axis.span() == size && axis.pad_before == 0 &&
           axis.pad_after == 0;
  };
  Reducer reducer = layer.reducer;
  if (reducer.method == Reducer::Method::kDequantizedAffine &&
      geometry.output.pixels() == 1 &&
      is_whole(layer.y, geometry.input.height) &&
      is_whole(layer.x, geometry.input.width)) {
    reducer.method = Reducer::Method::kFloatScale;
  }
  return reducer;
}

CountedSpan CountedSpanOf(const Pooling& layer, const WindowAxis& axis,
                          int64_t input_size) {
  // Past every tap, and small enough to subtract a position from in 32 bits.
  constexpr int64_t kFar = std::numeric_limits<int32_t>::max() / 2;
  if (layer.counted == Pooling::Counted::kOnImage) return {0, input_size};
  // SAME pads as far as the windows reach.
  const bool all = layer.counted == Pooling::Counted::kAll ||
                   layer.auto_pad == AutoPad::kSameUpper ||
                   layer.auto_pad == AutoPad::kSameLower;
  return {-kFar, all ? kFar : input_size + axis.pad_after};
}

int64_t CountOf(const Loops& loops) {
  int64_t count = 1;
  for (const Loop& loop : loops) count *= loop.count;
  return count;
}

int64_t OffsetOf(const Loops& loops, int64_t index) {
  int64_t offset = 0;
  for (int i = kMaxLoops - 1; i >= 0 && index > 0; --i) {
    offset += index % loops[i].count * loops[i].step;
    index /= loops[i].count;
  }
  return offset;
}

MeanLoops LoopsOf(const Mean& layer, const ImageShape& input) {
  std::vector<int64_t> sizes = layer.sizes;
  if (sizes.empty()) sizes = {input.height, input.width, input.channels};
  std::vector<int> averaged;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (std::ranges::count(layer.kept, axis) == 0) averaged.push_back(axis);
  }
  return {LoopsOver(layer.kept, sizes), LoopsOver(averaged, sizes)};
}

}  // namespace qconv
