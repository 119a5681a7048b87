// Every kind of layer.

#ifndef QCONV_KERNELS_ANY_LAYER_H_
#define QCONV_KERNELS_ANY_LAYER_H_

#include <variant>

#include "kernels/elementwise.h"
#include "kernels/layers.h"
#include "kernels/movement.h"
#include "kernels/reductions.h"

namespace qconv {

using Layer =
    std::variant<Int8Conv, WideSums, FloatConv, BinaryConv, Binarize, Quantize,
                 Dequantize, Relayout, Elementwise, Lookup, Unary, Pooling,
                 Mean, Softmax, StridedCopy, Padding, Concatenation, Resize>;

}  // namespace qconv

#endif  // QCONV_KERNELS_ANY_LAYER_H_
