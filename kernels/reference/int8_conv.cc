#include "kernels/reference/int8_conv.h"

#include "kernels/reference/elements.h"
#include "kernels/reference/output_stage.h"
#include "kernels/reference/window.h"

namespace qconv::reference {
namespace {

// sum((x - zx) * (w - zw)) for one output element, modulo 2^32.
template <typename Input>
int32_t Dot(const Int8Conv& conv, const Geometry& geometry, const Input* input,
            int64_t output_pixel, int64_t channel) {
  const ConvShape& shape = conv.shape;
  const int64_t first = FirstInput(shape, channel);
  const int zx = conv.input_zero_point;
  const int zw = conv.weight_zero_points[channel];
  uint32_t sum = 0;
  ForEachTap(shape, geometry, output_pixel, [&](int64_t tap, int64_t pixel) {
    if (pixel == kPadding) return;
    const Input* values = &input[pixel * geometry.input.channels + first];
    const int8_t* weights =
        &conv.weights[channel * shape.depth() + tap * shape.group_inputs];
    for (int i = 0; i < shape.group_inputs; ++i) {
      sum += (values[i] - zx) * (weights[i] - zw);
    }
  });
  return static_cast<int32_t>(sum);
}

}  // namespace

void RunInt8Conv(const Int8Conv& conv, const Geometry& geometry,
                 const uint8_t* input, uint8_t* output, int64_t image_index) {
  const int32_t* full_bias = conv.bias.FullFor(image_index);
  const int element_bytes = ElementBytes(conv.requantization.output_type);
  const auto* signed_input = reinterpret_cast<const int8_t*>(input);
  int64_t index = 0;
  for (int64_t pixel = 0; pixel < geometry.output.pixels(); ++pixel) {
    for (int64_t c = 0; c < geometry.output.channels; ++c, ++index) {
      const int32_t dot = conv.input_type == DataType::kInt8
                              ? Dot(conv, geometry, signed_input, pixel, c)
                              : Dot(conv, geometry, input, pixel, c);
      const int32_t bias =
          full_bias != nullptr ? full_bias[index] : conv.bias.per_channel[c];
      StoreOutput(conv.requantization, c, dot, bias,
                  output + index * element_bytes);
    }
  }
}

void RunWideSums(const WideSums& layer, int64_t pixels, const uint8_t* input,
                 const int64_t* full_bias, uint8_t* output) {
  const std::vector<int64_t>& biases = layer.bias.per_channel;
  const int element_bytes = ElementBytes(layer.requantization.output_type);
  for (int64_t pixel = 0, index = 0; pixel < pixels; ++pixel) {
    for (int64_t c = 0; c < std::ssize(biases); ++c, ++index) {
      int64_t dot = 0;
      for (int part = 0; part < layer.parts; ++part) {
        dot += Load<int32_t>(input, index * layer.parts + part);
      }
      StoreWideOutput(layer.requantization, c, dot,
                      full_bias != nullptr ? full_bias[index] : biases[c],
                      output + index * element_bytes);
    }
  }
}

}  // namespace qconv::reference
