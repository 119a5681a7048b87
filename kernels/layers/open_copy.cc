#include "kernels/layers/open_copy.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/integers.h"

namespace qconv {
namespace {

// The fewest axes that count out the same positions, and at least one.
CopyAxes Merged(const CopyAxes& axes) {
  CopyAxes merged;
  for (const StridedCopy::Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (!merged.empty() && merged.back().stride == axis.size * axis.stride) {
      merged.back() = {merged.back().size * axis.size, axis.stride};
    } else {
      merged.push_back(axis);
    }
  }
  if (merged.empty()) merged.emplace_back();
  return merged;
}

}  // namespace

CopyAxes Simplified(const CopyAxes& axes, int64_t elements) {
  CopyAxes merged = Merged(axes);
  if (merged[0].size == elements && merged[0].stride == 1) merged.clear();
  return merged;
}

CutPositions PositionsOf(const OpenCopy::Cut& cut, int64_t length) {
  const int64_t lowest = cut.step > 0 ? 0 : -1;
  const auto place = [&](int64_t index) {
    return std::clamp(index < 0 ? index + length : index, lowest,
                      lowest + length);
  };
  const int64_t first = place(cut.start);
  const int64_t sign = cut.step > 0 ? 1 : -1;
  const int64_t distance =
      std::max<int64_t>((place(cut.end) - first) * sign, 0);
  return {first, CeilDiv(distance, cut.step * sign)};
}

int64_t StatedProduct(const OpenCopy& layer, int axis) {
  int64_t product = 1;
  for (const OpenCopy::Factor& factor : layer.factors) {
    if (factor.axis == axis && factor.size != OpenCopy::Factor::kRest)
      product = SaturatingProduct({product, factor.size});
  }
  return product;
}

StridedCopy AtSize(const OpenCopy& layer, const Geometry& geometry) {
  const ImageShape& input = geometry.input;
  const std::array lengths = {input.height, input.width, input.channels};
  StridedCopy copy = {.type = layer.type, .output = geometry.output};
  CopyAxes factors(layer.factors.size());
  int64_t axis_stride = 1;
  for (int axis = 2; axis >= 0; --axis) {
    const auto [first, count] = PositionsOf(layer.cuts[axis], lengths[axis]);
    copy.first_element += first * axis_stride;
    // A step that is never taken may be of any size.
    int64_t stride = axis_stride * (count > 1 ? layer.cuts[axis].step : 1);
    for (int64_t i = std::ssize(factors) - 1; i >= 0; --i) {
      const OpenCopy::Factor& factor = layer.factors[i];
      if (factor.axis != axis) continue;
      const bool is_rest = factor.size == OpenCopy::Factor::kRest;
      factors[i] = {is_rest ? count / StatedProduct(layer, axis) : factor.size,
                    stride};
      stride *= factors[i].size;
    }
    axis_stride *= lengths[axis];
  }
  for (const std::vector<int>& join : layer.joins) {
    for (const int index : join) copy.axes.push_back(factors[index]);
  }
  copy.axes = Simplified(copy.axes, input.elements());
  return copy;
}

}  // namespace qconv
