// Layers as kernels see them: checked, with defaults filled in, per-tensor
// parameters repeated per channel, and weights in one order. They read and
// write one channels-last image at a time. docs/arithmetic.md defines the
// results.

#ifndef QCONV_KERNELS_LAYERS_CONV_H_
#define QCONV_KERNELS_LAYERS_CONV_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "kernels/layers/shared_array.h"
#include "kernels/layers/types.h"

namespace qconv {

// How a kernel slides along the height or the width.
struct WindowAxis {
  int taps = 1;
  int stride = 1;
  int dilation = 1;
  int pad_before = 0;
  int pad_after = 0;

  // The input positions from the first tap to the last.
  int64_t span() const { return int64_t{taps - 1} * dilation + 1; }
};

// What every kind of convolution has.
struct ConvShape {
  WindowAxis y;
  WindowAxis x;
  AutoPad auto_pad = AutoPad::kUnspecified;
  int groups = 1;
  int group_inputs = 1;
  int group_outputs = 1;

  int input_channels() const { return groups * group_inputs; }
  int output_channels() const { return groups * group_outputs; }
  int64_t taps() const { return int64_t{y.taps} * x.taps; }
  // The weights of one output channel.
  int64_t depth() const { return taps() * group_inputs; }
  bool one_channel_per_group() const {
    return group_inputs == 1 && group_outputs == 1;
  }
};

template <typename T>
struct Bias {
  // Zero where the layer has none, or has a full one.
  std::vector<T> per_channel;
  // Empty, or `full_images` images of `full_shape`, the output's.
  SharedArray<T> full;
  ImageShape full_shape;
  int64_t full_images = 0;

  // The full bias for the image at `index` in its request, or null.
  const T* FullFor(int64_t index) const {
    if (full.empty()) return nullptr;
    return full.data() + (full_images > 1 ? index : 0) * full_shape.elements();
  }
};

// The zero point and the clamp of an 8-bit output.
struct OutputRange {
  int zero_point = 0;
  int min = 0;
  int max = 0;
};

// Turns a 32-bit sum into an output element.
struct Requantization {
  DataType output_type = DataType::kInt32;
  Rounding rounding = Rounding::kOnnxRuntime;
  // kNone where `range` already has its effect.
  Activation activation = Activation::kNone;
  // Per channel: M for kOnnxRuntime and kMnn; sx * sw for kMegEngine and for
  // float outputs.
  std::vector<float> scales;
  // 1 / sy, for kMegEngine.
  float inverse_output_scale = 1;
  // Per channel, for the fixed-point roundings.
  std::vector<int32_t> multipliers;
  std::vector<int32_t> shifts;
  // Per channel: M for kFloat64.
  std::vector<double> wide_scales = {};
  OutputRange range;
};

// Its sums wrap modulo 2^32. Where a model does not ask for that and a sum
// could leave int32, a WideSums follows.
struct Int8Conv {
  ConvShape shape;
  DataType input_type = DataType::kUint8;
  int input_zero_point = 0;
  // OHWI, already flipped. Unsigned weights and their zero points are both
  // lowered by 128.
  SharedArray<int8_t> weights;
  std::vector<int32_t> weight_zero_points;
  Bias<int32_t> bias;
  Requantization requantization;
};

// Ends an integer convolution whose sums can leave int32. Its input is INT32,
// and has `parts` neighbouring channels for each output channel: dot products
// with parts of the weights, none of which can wrap.
struct WideSums {
  int parts = 1;
  Bias<int64_t> bias;
  // It has `scales` with every rounding, for the sums outside int32.
  Requantization requantization;
};

struct FloatConv {
  ConvShape shape;
  DataType input_type = DataType::kFloat32;
  DataType output_type = DataType::kFloat32;
  Activation activation = Activation::kNone;
  // OHWI, already flipped.
  SharedArray<float> weights;
  Bias<float> bias;
};

// Reads BIT.
struct BinaryConv {
  int64_t words_per_tap() const { return (shape.group_inputs + 31) / 32; }
  // Whether the weight is +1.
  bool Weight(int channel, int64_t tap, int input) const {
    const int64_t first = (channel * shape.taps() + tap) * words_per_tap();
    return (weights[first + input / 32] >> input % 32 & 1) != 0;
  }

  ConvShape shape;
  // [output channel][tap][word], each tap packed as a BIT pixel is.
  SharedArray<uint32_t> weights;
  // What a padded input counts as: -1, 0 or 1.
  int pad_value = 0;
  DataType output_type = DataType::kInt32;
  // Per channel.
  std::vector<float> scales;
  std::vector<float> offsets;
  // For a BIT output.
  bool zero_is_positive = false;
  // For an 8-bit output.
  float output_scale = 1;
  OutputRange range;
};

// The signs of a float or 8-bit image, as BIT.
struct Binarize {
  DataType input_type = DataType::kFloat32;
  int zero_point = 0;
  bool zero_is_positive = false;
};

struct Quantize {
  DataType input_type = DataType::kFloat32;
  DataType output_type = DataType::kInt8;
  // Whether the input is multiplied by the scales, rather than divided.
  bool multiplies = false;
  bool ties_away = false;
  // Per channel.
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  int min = 0;
  int max = 0;
};

struct Dequantize {
  DataType input_type = DataType::kInt8;
  DataType output_type = DataType::kFloat32;
  // Per channel.
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
};

// Whether a Quantize or a Dequantize treats every channel alike.
template <typename Conversion>
bool IsPerTensor(const Conversion& layer) {
  const auto is_uniform = [](const auto& values) {
    return std::ranges::count(values, values.front()) == std::ssize(values);
  };
  return is_uniform(layer.scales) && is_uniform(layer.zero_points);
}

// Moves an image between a client's layout and the one that layers use. A
// client's BIT image is flat, starts on a byte, and is written LSB first with
// its spare bits zero.
struct Relayout {
  enum class Direction { kFromClient, kToClient };

  Direction direction = Direction::kFromClient;
  DataType type = DataType::kUint8;
  Layout layout = Layout::kNchw;
  // Of a BIT image from a client.
  bool msb_first = false;
  // Of the image, so that a device can choose its kernel. 0 if unknown.
  int64_t channels = 0;
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_CONV_H_
