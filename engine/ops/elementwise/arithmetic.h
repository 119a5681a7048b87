// From scales and zero points to the constants with which each runtime adds,
// multiplies and requantizes. docs/operators.md has the formulas.

#ifndef QCONV_ENGINE_OPS_ELEMENTWISE_ARITHMETIC_H_
#define QCONV_ENGINE_OPS_ELEMENTWISE_ARITHMETIC_H_

#include "engine/tensor/tensor.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"

namespace qconv {

// An 8-bit tensor's elements, quantized per tensor.
struct ByteFormat {
  static ByteFormat Of(DataType type, const Quantization& quantization) {
    return {type, quantization.scale(), quantization.zero_point()};
  }

  DataType type = DataType::kInt8;
  float scale = 1;
  int zero_point = 0;
};

// The scale of a sum's operand is less than so many times the output's. From
// there on TFLite refuses the sum, and soon ONNX Runtime overflows.
inline constexpr float kSumScaleRatioBound = 0x1p19F;

struct PairArithmetic {
  ByteArithmetic bytes;
  // Whether the formula's `a` is the right-hand operand.
  bool swapped = false;
};

// For `left op right`, where `op` is not PRELU. `left_repeats` says that `left`
// is broadcast along the output's last axis of more than one element.
PairArithmetic ArithmeticOfPair(Arithmetic arithmetic, Operator op,
                                ByteFormat left, ByteFormat right,
                                ByteFormat output, bool left_repeats);

// The element at which RELU6 stops. It may be past the type's range.
int QuantizedSix(Arithmetic arithmetic, ByteFormat output);

// Takes each element of `input` to `output`, and then into `min` to `max`.
Lookup RequantizingLookup(Arithmetic arithmetic, ByteFormat input,
                          ByteFormat output, int min, int max);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_ELEMENTWISE_ARITHMETIC_H_
