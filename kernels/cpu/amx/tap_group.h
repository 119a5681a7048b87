// How a layer's taps are cut up for a matrix unit, which multiplies whole cache
// lines of source bytes.

#ifndef QCONV_KERNELS_CPU_AMX_TAP_GROUP_H_
#define QCONV_KERNELS_CPU_AMX_TAP_GROUP_H_

#include <cstdint>

#include "kernels/layers/conv.h"

namespace qconv::cpu {

// Whether a matrix unit should run the layer.
bool SuitsMatrices(const ConvShape& shape);

// Neighbouring taps whose inputs are copied side by side, as
// [row][column][channel], so that few channels still fill their lines.
struct TapGroup {
  static TapGroup For(const ConvShape& shape);

  int rows = 1;
  // One, or all that the kernel has.
  int columns = 1;
  // Whole lines. The bytes after the taps meet zero weights.
  int64_t bytes = 0;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_AMX_TAP_GROUP_H_
