// A block of a PixelsJob, and the passes that its kernels share.

#ifndef QCONV_KERNELS_CPU_REDUCTIONS_PIXEL_BLOCK_H_
#define QCONV_KERNELS_CPU_REDUCTIONS_PIXEL_BLOCK_H_

#include <cstdint>

#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// A pass reads one of its arrays and writes the other, in whole vectors. So a
// pixel's last vector may spill into the next pixel, which then overwrites it.
template <typename Simd>
struct PixelBlock {
  // Calls `visit(index, count)` for each vector of the block's elements.
  template <typename Visit>
  QCONV_INLINE void ForEachVector(Visit visit) const {
    const int64_t elements = int64_t{pixels} * channels;
    int64_t i = 0;
    for (; i + Simd::kLanes <= elements; i += Simd::kLanes)
      visit(i, Simd::kLanes);
    if (i < elements) visit(i, static_cast<int>(elements - i));
  }

  // Calls `visit(index, channel)` for each vector of one pixel.
  template <typename Visit>
  QCONV_INLINE void ForEachVectorOf(int pixel, Visit visit) const {
    for (int c = 0; c < channels; c += Simd::kLanes)
      visit(int64_t{pixel} * channels + c, c);
  }

  const uint8_t* input;
  uint8_t* output;
  int pixels;
  int channels;
  float* first;
  float* second;
};

template <typename Simd, typename Visit>
QCONV_INLINE void ForEachBlock(const PixelsJob& job, DataType input_type,
                               DataType output_type, Visit visit) {
  const int64_t step = Min(Max(PixelsJob::kBlockElements / job.channels, 1),
                           PixelsJob::kBlockPixels);
  for (int64_t pixel = 0; pixel < job.pixels; pixel += step) {
    const int64_t element = pixel * job.channels;
    visit(PixelBlock<Simd>{
        .input = job.input + element * ElementBytes(input_type),
        .output = job.output + element * ElementBytes(output_type),
        .pixels = static_cast<int>(Min(step, job.pixels - pixel)),
        .channels = job.channels,
        .first = job.scratch,
        .second = job.scratch + PixelsJob::ArrayFloats(job.channels)});
  }
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_REDUCTIONS_PIXEL_BLOCK_H_
