// The constants that kernels fold out of a convolution's sums, on any device.

#ifndef QCONV_KERNELS_LAYERS_ALGEBRA_H_
#define QCONV_KERNELS_LAYERS_ALGEBRA_H_

#include <cstdint>

#include "kernels/layers/conv.h"

namespace qconv {

// Whether every w - zw fits an int8.
bool CenteredWeightsFitBytes(const Int8Conv& layer);

// The sum of w - zw over one tap.
int64_t TapSum(const Int8Conv& layer, int channel, int64_t tap);

// A bound on the magnitude of the dot product plus the per-channel bias.
int64_t LargestSum(const Int8Conv& layer, int channel);

// Whether every scaled dot product, with its offset, is below `bound` in
// magnitude.
bool ValuesAreBelow(const BinaryConv& layer, double bound);

// The bits of a tap's `word` that hold weights.
uint32_t InputMask(const BinaryConv& layer, int word);

// A word of weights, inverted where the output is BIT and the scale negative.
// With these a BIT output rises with the dot product, and is a comparison.
uint32_t OrientedWeights(const BinaryConv& layer, int channel, int64_t tap,
                         int word);

// The sum of the oriented weights of one tap, each -1 or +1.
int64_t TapSum(const BinaryConv& layer, int channel, int64_t tap);

// The lowest dot product with the oriented weights that gives a BIT output
// of 1.
int64_t SignThreshold(const BinaryConv& layer, int channel);

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_ALGEBRA_H_
