// Copies BIT weights into the one order that layers use.

#ifndef QCONV_ENGINE_OPS_CONV_BINARY_WEIGHTS_H_
#define QCONV_ENGINE_OPS_CONV_BINARY_WEIGHTS_H_

#include <cstdint>
#include <vector>

#include "engine/tensor/tensor.h"

namespace qconv {

// A checked 4-D tensor as BinaryConv::weights.
std::vector<uint32_t> PackBinaryWeights(const TensorView& weights);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_CONV_BINARY_WEIGHTS_H_
