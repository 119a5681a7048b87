// The contract between the matrix driver and a matrix unit's code.
//
// The unit multiplies a strip, which is 16 evenly spaced lines of source bytes,
// one for each of 16 pixels, by the weights of 16 output channels. A step is
// one such line of every pixel's taps.

#ifndef QCONV_KERNELS_CPU_AMX_MATRIX_JOB_H_
#define QCONV_KERNELS_CPU_AMX_MATRIX_JOB_H_

#include <cstdint>

#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {

inline constexpr int kLineBytes = 64;
inline constexpr int kStripPixels = 16;
// A part is what the unit holds at once: two strips by two vectors of channels.
inline constexpr int kPartPixels = 2 * kStripPixels;
inline constexpr int kPartChannels = 32;

// The operand of ldtilecfg: eight registers of 16 rows of 64 bytes.
struct alignas(64) TileShapes {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
inline constexpr TileShapes kTileShapes;

struct MatrixJob {
  // Everything but the source and its walk. `channels` may cover many blocks,
  // whose weights follow one another. `pixels` counts whole strips, and they
  // are written in order, so an unwanted pixel can aim at a later one's output.
  TileJob tile;
  int64_t output_element_bytes = 1;

  // At step s, pixel p reads the line at
  // strips[p / 16] + p % 16 * pixel_step + step_offsets[s].
  const uint8_t* const* strips = nullptr;
  int64_t pixel_step = 0;
  const int64_t* step_offsets = nullptr;
  int64_t steps = 0;
  // For `sum_pixels`. A line for each step: 1 for a tap's byte, otherwise 0.
  const uint8_t* tap_marks = nullptr;

  // How far ahead of itself the output is prefetched, in bytes.
  int64_t output_lead = 0;
};

// Copies `count` runs of `bytes` input elements, and makes them unsigned.
struct CopyJob {
  const uint8_t* input = nullptr;
  int64_t input_step = 0;
  DataType input_type = DataType::kUint8;
  uint8_t* destination = nullptr;
  int64_t destination_step = 0;
  int64_t count = 0;
  int64_t bytes = 0;
};

struct MatrixKernels {
  void (*copy)(const CopyJob& job) = nullptr;
  // Makes TileJob::pixel_sums.
  void (*sum_pixels)(const MatrixJob& job, uint32_t* sums) = nullptr;
  void (*multiply)(const MatrixJob& job) = nullptr;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_AMX_MATRIX_JOB_H_
