// The loops that every convolution has.

#ifndef QCONV_KERNELS_REFERENCE_WINDOW_H_
#define QCONV_KERNELS_REFERENCE_WINDOW_H_

#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

// What ForEachTap gives as the pixel of a tap in the padding.
inline constexpr int64_t kPadding = -1;

// Calls `visit(tap, input_pixel)` over the window of an output pixel.
template <typename Visit>
void ForEachTap(const ConvShape& shape, const Geometry& geometry,
                int64_t output_pixel, Visit visit) {
  const ImageShape& image = geometry.input;
  const int64_t top =
      output_pixel / geometry.output.width * shape.y.stride - geometry.pad_top;
  const int64_t left =
      output_pixel % geometry.output.width * shape.x.stride - geometry.pad_left;
  for (int64_t tap_y = 0; tap_y < shape.y.taps; ++tap_y) {
    for (int64_t tap_x = 0; tap_x < shape.x.taps; ++tap_x) {
      const int64_t y = top + tap_y * shape.y.dilation;
      const int64_t x = left + tap_x * shape.x.dilation;
      const bool inside =
          y >= 0 && y < image.height && x >= 0 && x < image.width;
      visit(tap_y * shape.x.taps + tap_x,
            inside ? y * image.width + x : kPadding);
    }
  }
}

// The first of the input channels that an output channel reads.
inline int64_t FirstInput(const ConvShape& shape, int64_t channel) {
  return channel / shape.group_outputs * shape.group_inputs;
}

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_WINDOW_H_
