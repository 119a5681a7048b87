// Layers that work on each element by itself. docs/operators.md defines the
// results.

#ifndef QCONV_KERNELS_LAYERS_ELEMENTWISE_H_
#define QCONV_KERNELS_LAYERS_ELEMENTWISE_H_

#include <array>
#include <cstdint>
#include <limits>

#include "kernels/layers/conv.h"
#include "kernels/layers/shared_array.h"
#include "kernels/layers/types.h"

namespace qconv {

// value * multiplier * 2^(shift - 31) as TFLite takes it: the high half of the
// product with ties up, then its shift with ties away from zero. The value,
// raised by a positive shift, must fit 32 bits.
constexpr int64_t ScaleFixedPoint(int64_t value, int32_t multiplier,
                                  int shift) {
  if (shift >= 0) return ((value << shift) * multiplier + (1 << 30)) >> 31;
  const int64_t high = ScaleFixedPoint(value, multiplier, 0);
  return (high + (int64_t{1} << (-shift - 1)) - (high < 0 ? 1 : 0)) >> -shift;
}

// What the runtimes make of two 8-bit operands, `a` and `b`. `A` and `B` are
// those less their zero points, G is ScaleFixedPoint, and the other names are
// the fields of ByteArithmetic.
enum class Formula : int32_t {
  // rne(fma(a, a_scale, fma(b, b_scale, offset)))
  kFusedSum,
  // rne((A * a_scale + B * b_scale) / scale)
  kDequantizedSum,
  // (A * a_multiplier + B * b_multiplier + 2^(shift - 1)) >> shift
  kIntegerSum,
  // G(A * a_multiplier + b_sign * G(B * 2^20, b_multiplier, b_shift),
  //   multiplier, shift), where neither shift is positive
  kFixedPointSum,
  // rne(A * B * scale + offset)
  kFloatProduct,
  // G(A * B, multiplier, shift)
  kFixedPointProduct,
};

// Except in kDequantizedSum, every value on the way is below 2^30 in magnitude.
struct ByteArithmetic {
  Formula formula = Formula::kFusedSum;
  int32_t a_zero_point = 0;
  int32_t b_zero_point = 0;
  // Added to the formula's result: the output's zero point, unless `offset`
  // holds that.
  int32_t final_offset = 0;

  float a_scale = 0;
  float b_scale = 0;
  float scale = 0;
  float offset = 0;

  int32_t a_multiplier = 0;
  int32_t b_multiplier = 0;
  int32_t b_shift = 0;
  int32_t b_sign = 1;
  int32_t multiplier = 0;
  int32_t shift = 0;
};

// Combines two operands: the first input, and the second or the constant. An
// operand repeats along each axis where its size is not the output's. The
// output may be in the place of an operand of its size.
struct Elementwise {
  // Whether an operand may be smaller than the output.
  bool broadcasts() const { return stated_shapes[0] != stated_shapes[1]; }

  Operator op = Operator::kAdd;
  DataType type = DataType::kInt8;
  // Whether the first input is the right-hand operand, `b`.
  bool swapped = false;
  // Of the first input, and of the other operand, as the model states them.
  // Only a side stated as 1 is broadcast.
  std::array<ImageShape, 2> stated_shapes = {};
  // Empty, or one image.
  SharedArray<uint8_t> constant = {};

  // For float operands.
  Activation activation = Activation::kNone;
  // For 8-bit operands. They have the effect of `op` and of any activation.
  ByteArithmetic bytes = {};
  OutputRange range = {};
};

// Replaces each byte.
struct Lookup {
  DataType input_type = DataType::kInt8;
  DataType output_type = DataType::kInt8;
  // By the input's bits, so a negative INT8 is in the upper half.
  std::array<uint8_t, 256> entries = {};
};

// FloatFunction::kLogistic is 1/2 + x P(x^2) / Q(x^2), by fused multiply-adds,
// within 0 and 1. These are ONNX Runtime's coefficients, highest powers first.
inline constexpr float kLogisticLimit = 18;
inline constexpr float kLogisticP[] = {
    4.37031012579801e-11F, 1.15627324459942e-07F, 6.08574864600143e-05F,
    8.51377133304701e-03F, 2.48287947061529e-01F};
inline constexpr float kLogisticQ[] = {
    6.10247389755681e-13F, 5.76102136993427e-09F, 6.29106785017040e-06F,
    1.70198817374094e-03F, 1.16817656904453e-01F, 9.93151921023180e-01F};

// A function with a float result: the sign, or `function` and an activation,
// and then a clamp.
struct Unary {
  // 8-bit only for a sign.
  DataType input_type = DataType::kFloat32;
  DataType output_type = DataType::kFloat32;
  bool takes_sign = false;
  // For a sign.
  int zero_point = 0;
  float sign_of_zero = 0;

  FloatFunction function = FloatFunction::kNone;
  Activation activation = Activation::kNone;
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
};

// Each type is a float, INT32 or INT64. An element passes through a float32,
// unless both are integers, and an integer result stays within int32.
struct Cast {
  DataType input_type = DataType::kInt32;
  DataType output_type = DataType::kFloat32;
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_ELEMENTWISE_H_
