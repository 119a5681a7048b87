// Integer convolution.

#ifndef QCONV_KERNELS_REFERENCE_INT8_CONV_H_
#define QCONV_KERNELS_REFERENCE_INT8_CONV_H_

#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunInt8Conv(const Int8Conv& conv, const Geometry& geometry,
                 const uint8_t* input, uint8_t* output, int64_t image_index);

// For `pixels` pixels. `full_bias` is null, or starts at the first of them.
void RunWideSums(const WideSums& layer, int64_t pixels, const uint8_t* input,
                 const int64_t* full_bias, uint8_t* output);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_INT8_CONV_H_
