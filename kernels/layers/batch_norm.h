// A batch normalization of an 8-bit tensor, which a device computes as one
// step. One that no convolution precedes, as in DenseNet, is exported as
//
//   Dequantize -> multiply -> add -> perhaps a clamp -> Quantize

#ifndef QCONV_KERNELS_LAYERS_BATCH_NORM_H_
#define QCONV_KERNELS_LAYERS_BATCH_NORM_H_

#include <cstdint>
#include <optional>
#include <span>

#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

// rne(((x - input_zero_point) * input_scale * scale + offset) / output_scale)
// within `range`, where each operation rounds to float32. No value on the way
// overflows, and no denormal can change the result. So kernels can multiply by
// the reciprocal instead, and make that quotient exact with two fused
// multiply-adds (Brisebarre, Muller and Raina, 2004).
struct BatchNorm {
  static constexpr int kMaxFollowers = 4;

  // Each of `followers` alone reads the layer before it. They must outlive the
  // result.
  static std::optional<BatchNorm> Match(
      const Dequantize& first, std::span<const Layer* const> followers);

  // How many of the followers it takes.
  int followers = 0;
  int64_t channels = 0;
  DataType input_type = DataType::kInt8;
  int input_zero_point = 0;
  float input_scale = 1;
  // A float for each channel.
  std::span<const uint8_t> scales;
  std::span<const uint8_t> offsets;
  DataType output_type = DataType::kInt8;
  float output_scale = 1;
  OutputRange range = {};
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_BATCH_NORM_H_
