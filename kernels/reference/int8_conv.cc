#include "kernels/reference/int8_conv.h"

#include <cstdint>
#include <vector>

#include "kernels/reference/elements.h"
#include "kernels/reference/output_stage.h"
#include "kernels/reference/window.h"

namespace qconv::reference {
namespace {

// w - zw, in the order of the weights.
std::vector<int16_t> WeightSteps(const Int8Conv& conv, int64_t channels) {
  const int64_t depth = conv.shape.depth();
  std::vector<int16_t> steps(channels * depth);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t i = c * depth; i < (c + 1) * depth; ++i) {
      steps[i] = conv.weights[i] - conv.weight_zero_points[c];
    }
  }
  return steps;
}

// Writes x - zx, or 0 in the padding, for all that one output element reads.
template <typename Input>
void WindowSteps(const Int8Conv& conv, const Geometry& geometry,
                 const Input* input, int64_t output_pixel, int64_t channel,
                 int16_t* steps) {
  const ConvShape& shape = conv.shape;
  const int64_t first = FirstInput(shape, channel);
  ForEachTap(shape, geometry, output_pixel, [&](int64_t, int64_t pixel) {
    for (int i = 0; i < shape.group_inputs; ++i) {
      *steps++ = pixel == kPadding
                     ? 0
                     : input[pixel * geometry.input.channels + first + i] -
                           conv.input_zero_point;
    }
  });
}

// Modulo 2^32. The compiler vectorizes this form, which `--verify` waits for.
int32_t Dot(const int16_t* a, const int16_t* b, int64_t count) {
  uint32_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return static_cast<int32_t>(sum);
}

}  // namespace

void RunInt8Conv(const Int8Conv& conv, const Geometry& geometry,
                 const uint8_t* input, uint8_t* output, int64_t image_index) {
  const int32_t* full_bias = conv.bias.FullFor(image_index);
  const int element_bytes = ElementBytes(conv.requantization.output_type);
  const auto* signed_input = reinterpret_cast<const int8_t*>(input);
  const int64_t depth = conv.shape.depth();
  const std::vector<int16_t> weights =
      WeightSteps(conv, geometry.output.channels);
  std::vector<int16_t> window(depth);
  int64_t index = 0;
  for (int64_t pixel = 0; pixel < geometry.output.pixels(); ++pixel) {
    for (int64_t c = 0; c < geometry.output.channels; ++c, ++index) {
      // The channels of a group read the same inputs.
      if (c % conv.shape.group_outputs == 0) {
        if (conv.input_type == DataType::kInt8) {
          WindowSteps(conv, geometry, signed_input, pixel, c, window.data());
        } else {
          WindowSteps(conv, geometry, input, pixel, c, window.data());
        }
      }
      const int32_t bias =
          full_bias != nullptr ? full_bias[index] : conv.bias.per_channel[c];
      StoreOutput(conv.requantization, c,
                  Dot(window.data(), &weights[c * depth], depth), bias,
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
