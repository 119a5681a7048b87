// The constants of a convolution, as conv.cl reads them.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_CONV_PACK_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_CONV_PACK_H_

#include <cstdint>
#include <vector>

#include "kernels/layers/conv.h"

namespace qconv::opencl::portable {

enum class LoopNest { kGemm, kDirect };

// The settings, the weights, the octets' settings and the addends.
using ConvConstants = std::vector<std::vector<uint8_t>>;

// With kDirect, an integer or float layer has one input per group. With kGemm,
// each group of a binary layer begins on a multiple of 8 output channels.
ConvConstants Pack(const Int8Conv& conv, LoopNest nest);
ConvConstants Pack(const FloatConv& conv, LoopNest nest);
ConvConstants Pack(const BinaryConv& conv, LoopNest nest);
// The addends are the biases, as longs.
ConvConstants Pack(const WideSums& sums);

// About the size of what Pack returns.
int64_t PackedBytes(const Int8Conv& conv, LoopNest nest);
int64_t PackedBytes(const FloatConv& conv, LoopNest nest);
int64_t PackedBytes(const BinaryConv& conv, LoopNest nest);

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_CONV_PACK_H_
