// Convolutions and conversions as a client wrote them. layers.proto documents
// the fields.

#ifndef QCONV_ENGINE_GRAPH_LAYER_SPECS_H_
#define QCONV_ENGINE_GRAPH_LAYER_SPECS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/graph/tensor.h"
#include "kernels/types.h"

namespace qconv {

struct WindowSpec {
  std::vector<int32_t> strides;
  std::vector<int32_t> dilations;
  std::vector<int32_t> pads;
  AutoPad auto_pad = AutoPad::kUnspecified;
};

struct OutputSpec {
  DataType data_type = DataType::kUnspecified;
  Quantization quantization;
  std::optional<int32_t> min;
  std::optional<int32_t> max;
};

struct ConvSpec {
  std::optional<TensorView> weights;
  std::optional<TensorView> bias;
  WindowSpec window;
  int32_t groups = 0;
  bool flip_kernel = false;
  Activation activation = Activation::kNone;
  OutputSpec output;
  Rounding rounding = Rounding::kUnspecified;
  std::vector<int32_t> multipliers;
  std::vector<int32_t> shifts;
  bool wrap_sums = false;
  std::vector<double> wide_bias = {};
};

struct BinaryConvSpec {
  std::optional<TensorView> weights;
  WindowSpec window;
  int32_t groups = 0;
  PadMode pad_mode = PadMode::kUnspecified;
  bool zero_is_positive = false;
  std::vector<float> scales;
  std::vector<float> offsets;
  OutputSpec output;
};

struct QuantizeSpec {
  OutputSpec output;
  std::vector<float> inverse_scales;
  bool ties_away = false;
};

struct DequantizeSpec {
  DataType data_type = DataType::kUnspecified;
  Quantization quantization;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_GRAPH_LAYER_SPECS_H_
