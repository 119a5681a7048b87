// A convolution's bias, per channel or of the output's shape.

#ifndef QCONV_ENGINE_OPS_CONV_BIAS_H_
#define QCONV_ENGINE_OPS_CONV_BIAS_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "engine/ops/checked_layer.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

// Checks `conv.bias` for an integer layer whose other tensors are checked. The
// size of a full bias is checked with the layer's geometry.
absl::StatusOr<Bias<int32_t>> CheckIntegerBias(
    const std::optional<TensorView>& bias, float input_scale,
    const Quantization& weights, int channels, ModelBudget& budget);

// The same for a float layer whose input has `type`.
absl::StatusOr<Bias<float>> CheckFloatBias(
    const std::optional<TensorView>& bias, DataType type, int channels,
    ModelBudget& budget);

// Returns `geometry` if a full `bias` has the size of its output.
template <typename T>
absl::StatusOr<Geometry> WithBias(Geometry geometry, const Bias<T>& bias) {
  const auto fits = [](int64_t output, int64_t size) {
    return output == kAnySize || output == size;
  };
  const ImageShape& full = bias.full_shape;
  const ImageShape& output = geometry.output;
  if (bias.full.empty() ||
      (fits(output.height, full.height) && fits(output.width, full.width))) {
    return geometry;
  }
  return WrongField("conv.bias.shape: height x width",
                    absl::StrCat(full.height, " x ", full.width),
                    "the output's, ", output.height, " x ", output.width);
}

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_CONV_BIAS_H_
