#include "bench/floor.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace qconv::bench {
namespace {

struct AxisUse {
  int64_t taps = 0;
  int64_t inputs = 0;
};

AxisUse UseOf(const WindowAxis& axis, int pad, int64_t inputs,
              int64_t outputs) {
  std::vector<bool> met(inputs);
  AxisUse use;
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      const int64_t input = output * axis.stride + tap * axis.dilation - pad;
      if (input < 0 || input >= inputs) continue;
      ++use.taps;
      met[input] = true;
    }
  }
  use.inputs = std::ranges::count(met, true);
  return use;
}

}  // namespace

LeastWork LeastWorkOf(const ConvShape& shape, const Geometry& geometry,
                      DataType type) {
  const ImageShape& input = geometry.input;
  const ImageShape& output = geometry.output;
  const AxisUse y =
      UseOf(shape.y, geometry.pad_top, input.height, output.height);
  const AxisUse x =
      UseOf(shape.x, geometry.pad_left, input.width, output.width);
  const int64_t tap_weights =
      int64_t{shape.output_channels()} * shape.group_inputs;
  return {
      .operations = 2.0 * static_cast<double>(y.taps * x.taps * tap_weights),
      .input_bytes = y.inputs * x.inputs * PixelBytes(type, input.channels),
      .weight_bytes = PixelBytes(type, tap_weights * shape.taps()),
      .output_bytes = PixelBytes(type, output.channels) * output.pixels()};
}

LeastWork LeastWorkOf(const LayerShape& shape, DataType type) {
  return LeastWorkOf({.y = {shape.kernel_h, shape.stride, shape.dilation},
                      .x = {shape.kernel_w, shape.stride, shape.dilation},
                      .groups = shape.groups,
                      .group_inputs = shape.in_channels / shape.groups,
                      .group_outputs = shape.out_channels / shape.groups},
                     {.input = {shape.height, shape.width, shape.in_channels},
                      .output = {shape.output_height(), shape.output_width(),
                                 shape.out_channels},
                      .pad_top = shape.pad,
                      .pad_left = shape.pad},
                     type);
}

}  // namespace qconv::bench
