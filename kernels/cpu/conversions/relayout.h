// Moves images between a client's layout and channels-last.

#ifndef QCONV_KERNELS_CPU_CONVERSIONS_RELAYOUT_H_
#define QCONV_KERNELS_CPU_CONVERSIONS_RELAYOUT_H_

#include <cstdint>

#include "kernels/cpu/movement/shuffle.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// Moves the pixels [first, end) of one image that is not BIT.
void RelayoutPixels(const Relayout& layer, const ImageShape& shape,
                    int64_t first, int64_t end, const uint8_t* input,
                    uint8_t* output, const ShuffleKernels& kernels);

// Moves a whole BIT image, since its parts would share bytes.
void RelayoutBits(const Relayout& layer, const ImageShape& shape,
                  const uint8_t* input, uint8_t* output);

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONVERSIONS_RELAYOUT_H_
