// Rearranges the bytes of small blocks, sixteen at a time.

#ifndef QCONV_KERNELS_CPU_MOVEMENT_SHUFFLE_H_
#define QCONV_KERNELS_CPU_MOVEMENT_SHUFFLE_H_

#include <cstdint>

namespace qconv::cpu {

inline constexpr int kShuffleBytes = 16;

// What kShuffleBytes of the source give to as many of the output.
struct ShuffleWindow {
  static constexpr uint8_t kNothing = 0x80;

  int32_t offset = 0;
  // For each byte of the output, its place in the window, or kNothing.
  uint8_t places[kShuffleBytes] = {};
};

struct ShuffleJob {
  // So many for each kShuffleBytes of a block. The last of those end where the
  // block does, and may overlap the ones before.
  const ShuffleWindow* windows = nullptr;
  int windows_each = 1;
  // At least kShuffleBytes. The blocks lie end to end in the output.
  int64_t block_bytes = 0;
  int64_t blocks = 0;
  const uint8_t* source = nullptr;
  int64_t source_step = 0;
  uint8_t* output = nullptr;
};

// For KernelsFor.
struct ShuffleKernels {
  void (*shuffle)(ShuffleJob job) = nullptr;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_MOVEMENT_SHUFFLE_H_
