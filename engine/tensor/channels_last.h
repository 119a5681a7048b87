// Copies constant tensors into the one order that layers use.

#ifndef QCONV_ENGINE_TENSOR_CHANNELS_LAST_H_
#define QCONV_ENGINE_TENSOR_CHANNELS_LAST_H_

#include <cstdint>
#include <cstring>
#include <vector>

#include "base/integers.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {

// The elements of a checked tensor of T, as OHWI or NHWC. `flip` reverses the
// height and the width.
template <typename T>
std::vector<T> ToChannelsLast(const TensorView& tensor, bool flip = false) {
  const auto [count, image] = DimensionsOf(tensor.info);
  const int64_t pixels = image.pixels();
  const int64_t channels = image.channels;

  // In elements. Channel c is at c / 4 * four_channels + c % 4 * channel.
  struct Strides {
    int64_t image, pixel, channel, four_channels;
  } strides = {pixels * channels, channels, 1, 4};
  switch (tensor.info.layout) {
    case Layout::kNchw:
    case Layout::kOihw:
      strides = {pixels * channels, 1, pixels, 4 * pixels};
      break;
    case Layout::kNc4hw4:
      strides = {pixels * RoundUp(channels, 4), 4, 1, 4 * pixels};
      break;
    case Layout::kHwio:
      strides = {1, channels * count, count, 4 * count};
      break;
    default:
      break;
  }

  std::vector<T> result(count * image.elements());
  const bool contiguous = strides.channel == 1 && strides.four_channels == 4;
  for (int64_t n = 0; n < count; ++n) {
    for (int64_t p = 0; p < pixels; ++p) {
      const int64_t first =
          n * strides.image + (flip ? pixels - 1 - p : p) * strides.pixel;
      const uint8_t* from = tensor.data.data() + first * sizeof(T);
      T* to = &result[(n * pixels + p) * channels];
      if (contiguous) {
        std::memcpy(to, from, channels * sizeof(T));
        continue;
      }
      for (int64_t c = 0; c < channels; ++c) {
        const int64_t offset =
            c / 4 * strides.four_channels + c % 4 * strides.channel;
        std::memcpy(to + c, from + offset * sizeof(T), sizeof(T));
      }
    }
  }
  return result;
}

// The same for a FLOAT16 or FLOAT32 tensor, as float32.
inline std::vector<float> ToChannelsLastFloats(const TensorView& tensor,
                                               bool flip = false) {
  if (tensor.info.data_type == DataType::kFloat32) {
    return ToChannelsLast<float>(tensor, flip);
  }
  const std::vector<_Float16> halves = ToChannelsLast<_Float16>(tensor, flip);
  return {halves.begin(), halves.end()};
}

}  // namespace qconv

#endif  // QCONV_ENGINE_TENSOR_CHANNELS_LAST_H_
