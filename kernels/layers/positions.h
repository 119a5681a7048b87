// Where a StridedCopy reads.

#ifndef QCONV_KERNELS_LAYERS_POSITIONS_H_
#define QCONV_KERNELS_LAYERS_POSITIONS_H_

#include <cstdint>
#include <ranges>
#include <span>
#include <vector>

#include "kernels/layers/movement.h"

namespace qconv {

// The `index`-th position that `axes` count out.
inline int64_t PositionOf(std::span<const StridedCopy::Axis> axes,
                          int64_t index) {
  int64_t position = 0;
  for (const auto& [size, stride] : std::views::reverse(axes)) {
    position += index % size * stride;
    index /= size;
  }
  return position;
}

inline int64_t CountOfPositions(std::span<const StridedCopy::Axis> axes) {
  int64_t count = 1;
  for (const StridedCopy::Axis& axis : axes) count *= axis.size;
  return count;
}

// For each byte that `axes` count out, its distance from the first element.
inline std::vector<int32_t> ByteOffsets(std::span<const StridedCopy::Axis> axes,
                                        int element_bytes) {
  std::vector<int32_t> offsets(CountOfPositions(axes) * element_bytes);
  for (int64_t i = 0; int32_t& offset : offsets) {
    offset = static_cast<int32_t>(PositionOf(axes, i / element_bytes) *
                                      element_bytes +
                                  i % element_bytes);
    ++i;
  }
  return offsets;
}

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_POSITIONS_H_
