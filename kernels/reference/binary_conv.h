// Binary convolution, and the signs that it reads.

#ifndef QCONV_KERNELS_REFERENCE_BINARY_CONV_H_
#define QCONV_KERNELS_REFERENCE_BINARY_CONV_H_

#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunBinarize(const Binarize& binarize, const ImageShape& image,
                 const uint8_t* input, uint8_t* output);

void RunBinaryConv(const BinaryConv& conv, const Geometry& geometry,
                   const uint8_t* input, uint8_t* output);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_BINARY_CONV_H_
