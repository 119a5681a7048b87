#include "kernels/reference/movement.h"

#include <cstddef>
#include <cstring>
#include <ranges>

namespace qconv::reference {

void RunLayer(const StridedCopy& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const ImageShape& image = geometry.output;
  if (layer.axes.empty()) {
    std::memcpy(output, inputs[0],
                image.pixels() * PixelBytes(layer.type, image.channels));
    return;
  }
  const int64_t bytes = ElementBytes(layer.type);
  for (int64_t to = 0; to < image.elements(); ++to) {
    int64_t from = layer.first_element;
    int64_t rest = to;
    for (const auto& [size, stride] : std::views::reverse(layer.axes)) {
      from += rest % size * stride;
      rest /= size;
    }
    std::memcpy(output + to * bytes, inputs[0] + from * bytes, bytes);
  }
}

void RunLayer(const Padding& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const ImageShape& in = geometry.input;
  const ImageShape& out = geometry.output;
  const int64_t bytes = ElementBytes(layer.type);
  for (int64_t i = 0; i < out.elements(); ++i) {
    std::memcpy(output + i * bytes, layer.value.data(), bytes);
  }
  for (int64_t pixel = 0; pixel < in.pixels(); ++pixel) {
    const int64_t y = pixel / in.width + layer.before.height;
    const int64_t x = pixel % in.width + layer.before.width;
    const int64_t to =
        (y * out.width + x) * out.channels + layer.before.channels;
    std::memcpy(output + to * bytes, inputs[0] + pixel * in.channels * bytes,
                in.channels * bytes);
  }
}

void RunLayer(const Concatenation& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const int64_t rows = layer.Rows(geometry.output);
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ImageShape& image =
          i == 0 ? geometry.input : geometry.other_inputs[i - 1];
      const int64_t bytes = image.elements() / rows * ElementBytes(layer.type);
      std::memcpy(output, inputs[i] + row * bytes, bytes);
      output += bytes;
    }
  }
}

}  // namespace qconv::reference
