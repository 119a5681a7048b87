// What every device derives from a layer of reductions.h and the size of its
// input.

#ifndef QCONV_KERNELS_LAYERS_REDUCTION_TERMS_H_
#define QCONV_KERNELS_LAYERS_REDUCTION_TERMS_H_

#include <array>
#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {

// The constants of an average of `count` elements.
struct Divisor {
  int64_t count = 1;
  // For kFloatScale and kFloatAffine.
  float scale = 1;
  float offset = 0;
  // For kFixedPoint.
  int32_t multiplier = 0;
  int32_t shift = 0;
};

// A count of 0 is taken as 1.
Divisor DivisorOf(const Reducer& reducer, int64_t count);

// The layer's reducer, unless its runtime has another for a window that is the
// whole image.
Reducer ReducerAt(const Pooling& layer, const Geometry& geometry);

// The input positions [first, end) of one axis at which a tap is counted.
struct CountedSpan {
  int64_t first = 0;
  int64_t end = 0;
};
CountedSpan CountedSpanOf(const Pooling& layer, const WindowAxis& axis,
                          int64_t input_size);

// `count` elements that are `step` elements apart.
struct Loop {
  int64_t count = 1;
  int64_t step = 0;
};

// Seven axes have at most four runs that are kept, or that are averaged.
inline constexpr int kMaxLoops = 4;
// From the outermost. Spare loops come first.
using Loops = std::array<Loop, kMaxLoops>;

int64_t CountOf(const Loops& loops);
// Where iteration `index` of the whole nest is.
int64_t OffsetOf(const Loops& loops, int64_t index);

// A mean as loops over its input.
struct MeanLoops {
  Loops outputs;
  Loops taps;
};
MeanLoops LoopsOf(const Mean& layer, const ImageShape& input);

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_REDUCTION_TERMS_H_
