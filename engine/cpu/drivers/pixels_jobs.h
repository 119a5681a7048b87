// Splits a layer that takes each pixel's channels together among the threads.

#ifndef QCONV_ENGINE_CPU_DRIVERS_PIXELS_JOBS_H_
#define QCONV_ENGINE_CPU_DRIVERS_PIXELS_JOBS_H_

#include <cstdint>
#include <span>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/pixel_ranges.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/reductions/reductions.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// `Kind` has an input_type and an output_type.
template <typename Kind, typename Run>
void ForEachPixelsJob(const Kind& layer, const ImageShape& shape,
                      std::span<const ImageBuffers> images, Team team,
                      Run run) {
  const int64_t channels = shape.channels;
  ForEachPixelRange(
      shape, images, team,
      [&](const ImageBuffers& image, Interval pixels, Scratch& scratch) {
        run(PixelsJob{
            .input = image.input.data +
                     pixels.first * PixelBytes(layer.input_type, channels),
            .output = image.output.data +
                      pixels.first * PixelBytes(layer.output_type, channels),
            .pixels = pixels.size(),
            .channels = static_cast<int>(channels),
            .scratch = reinterpret_cast<float*>(
                scratch.patch.Reserve(2 * PixelsJob::ArrayFloats(channels) *
                                      int64_t{sizeof(float)}))});
      });
}

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_PIXELS_JOBS_H_
