// Splits a step that treats each pixel alike among the threads.

#ifndef QCONV_ENGINE_CPU_DRIVERS_PIXEL_RANGES_H_
#define QCONV_ENGINE_CPU_DRIVERS_PIXEL_RANGES_H_

#include <cstdint>
#include <iterator>
#include <span>

#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// Calls `function(image, pixels)` in parallel, on ranges that fit the level 1
// cache, or are at least 16 pixels. It may take the thread's Scratch as well.
template <typename Function>
void ForEachPixelRange(const ImageShape& shape,
                       std::span<const ImageBuffers> images, Team team,
                       Function function) {
  constexpr int64_t kTaskElements = 16 << 10;
  const int64_t step = RoundUp(CeilDiv(kTaskElements, shape.channels), 16);
  const Interval all = PixelsOf(team.stripe(), shape);
  const int64_t parts = CeilDiv(all.size(), step);
  team.Run(std::ssize(images) * parts, [&](int64_t index, Scratch& scratch) {
    const ImageBuffers& image = images[index / parts];
    if (image.Cancelled()) return;
    const int64_t first = all.first + index % parts * step;
    const Interval pixels = all.Intersect({first, first + step});
    if constexpr (requires { function(image, pixels); }) {
      function(image, pixels);
    } else {
      function(image, pixels, scratch);
    }
  });
}

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_PIXEL_RANGES_H_
