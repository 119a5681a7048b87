// Float convolution, summed in float64.

#ifndef QCONV_KERNELS_REFERENCE_FLOAT_CONV_H_
#define QCONV_KERNELS_REFERENCE_FLOAT_CONV_H_

#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunFloatConv(const FloatConv& conv, const Geometry& geometry,
                  const uint8_t* input, uint8_t* output, int64_t image_index);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_FLOAT_CONV_H_
