// Bounds within which a kernel may divide by multiplying with the reciprocal
// and correcting the product: nothing overflows on the way, and no denormal can
// change the result.

#ifndef QCONV_KERNELS_LAYERS_MODERATE_FLOATS_H_
#define QCONV_KERNELS_LAYERS_MODERATE_FLOATS_H_

#include <cmath>

namespace qconv {

inline bool IsModerate(float value) { return std::abs(value) < 0x1p30F; }

inline bool IsModerateScale(float scale) {
  return scale > 0 && IsModerate(scale) && IsModerate(1 / scale);
}

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_MODERATE_FLOATS_H_
