#include "kernels/reference/movement.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <iterator>
#include <ranges>
#include <vector>

#include "kernels/reference/elements.h"

namespace qconv::reference {
namespace {

// The positions that `cut` takes from an axis of `length`.
std::vector<int64_t> Taken(const OpenCopy::Cut& cut, int64_t length) {
  const int64_t start = cut.start < 0 ? cut.start + length : cut.start;
  const int64_t end = cut.end < 0 ? cut.end + length : cut.end;
  std::vector<int64_t> taken;
  if (cut.step > 0) {
    for (int64_t i = std::clamp<int64_t>(start, 0, length);
         i < std::min(end, length); i += cut.step)
      taken.push_back(i);
  } else {
    for (int64_t i = std::min(start, length - 1); i > end && i >= 0;
         i += cut.step)
      taken.push_back(i);
  }
  return taken;
}

}  // namespace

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

void RunLayer(const OpenCopy& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const ImageShape& in = geometry.input;
  const std::array taken = {Taken(layer.cuts[0], in.height),
                            Taken(layer.cuts[1], in.width),
                            Taken(layer.cuts[2], in.channels)};
  std::array rests = {std::ssize(taken[0]), std::ssize(taken[1]),
                      std::ssize(taken[2])};
  for (const auto& [axis, size] : layer.factors) {
    if (size > 0) rests[axis] /= size;
  }
  const auto size_of = [&](int64_t factor) -> int64_t {
    const auto& [axis, size] = layer.factors[factor];
    return size > 0 ? size : rests[axis];
  };
  const int64_t bytes = ElementBytes(layer.type);
  std::vector<int64_t> digits(layer.factors.size());
  for (int64_t to = 0; to < geometry.output.elements(); ++to) {
    int64_t rest = to;
    for (const std::vector<int>& join : std::views::reverse(layer.joins)) {
      for (const int factor : std::views::reverse(join)) {
        digits[factor] = rest % size_of(factor);
        rest /= size_of(factor);
      }
    }
    std::array<int64_t, 3> at = {};
    for (int64_t factor = 0; factor < std::ssize(digits); ++factor) {
      int64_t& place = at[layer.factors[factor].axis];
      place = place * size_of(factor) + digits[factor];
    }
    const int64_t from =
        (taken[0][at[0]] * in.width + taken[1][at[1]]) * in.channels +
        taken[2][at[2]];
    std::memcpy(output + to * bytes, inputs[0] + from * bytes, bytes);
  }
}

void RunLayer(const Gather& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const uint8_t* const indices =
      layer.constant.empty() ? inputs[1] : layer.constant.data();
  const int64_t bytes = layer.inner * ElementBytes(layer.type);
  for (int64_t to = 0; to < geometry.output.elements() / layer.inner; ++to) {
    int64_t from = to / layer.count;
    int64_t next = to % layer.count * std::ssize(layer.sizes);
    for (const int64_t size : layer.sizes) {
      const int64_t index = LoadInteger(layer.index_type, indices, next++);
      from = from * size +
             std::clamp<int64_t>(index < 0 ? index + size : index, 0, size - 1);
    }
    std::memcpy(output + to * bytes, inputs[0] + from * bytes, bytes);
  }
}

}  // namespace qconv::reference
