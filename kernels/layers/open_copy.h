// The StridedCopy that an OpenCopy is at one size.

#ifndef QCONV_KERNELS_LAYERS_OPEN_COPY_H_
#define QCONV_KERNELS_LAYERS_OPEN_COPY_H_

#include <cstdint>
#include <vector>

#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {

using CopyAxes = std::vector<StridedCopy::Axis>;

// The fewest axes that count out the same positions as `axes`: none, if they
// read all `elements` of the input in order.
CopyAxes Simplified(const CopyAxes& axes, int64_t elements);

// The positions that a cut takes from an axis. There may be none.
struct CutPositions {
  int64_t first = 0;
  int64_t count = 0;
};
CutPositions PositionsOf(const OpenCopy::Cut& cut, int64_t length);

// The product of the factors of `axis` that state their size, or kSaturated.
int64_t StatedProduct(const OpenCopy& layer, int axis);

// `geometry` is the layer's, with no open side.
StridedCopy AtSize(const OpenCopy& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_OPEN_COPY_H_
