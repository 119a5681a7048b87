// Between floats and 8 bits.

#ifndef QCONV_KERNELS_REFERENCE_QUANTIZE_H_
#define QCONV_KERNELS_REFERENCE_QUANTIZE_H_

#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunQuantize(const Quantize& quantize, const ImageShape& image,
                 const uint8_t* input, uint8_t* output);

void RunDequantize(const Dequantize& dequantize, const ImageShape& image,
                   const uint8_t* input, uint8_t* output);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_QUANTIZE_H_
