// Rearranges the bytes of small blocks, a vector at a time.

#ifndef QCONV_KERNELS_CPU_MOVEMENT_SHUFFLE_H_
#define QCONV_KERNELS_CPU_MOVEMENT_SHUFFLE_H_

#include <cstdint>

namespace qconv::cpu {

inline constexpr int kLeastShuffleBytes = 16;
// Transposes of so few planes leave most of a square tile empty.
inline constexpr int kMaxInterleavedPlanes = 4;

// A window is a vector of the source, which gives some bytes to a vector of the
// output.
struct ShuffleJob {
  static constexpr uint8_t kNothing = 0x80;

  // Of each window: where it starts, and for each byte of the output its place
  // in the window, or kNothing.
  const int32_t* offsets = nullptr;
  const uint8_t* places = nullptr;
  // For each vector of a block. The last vector ends where the block does, and
  // may overlap the one before.
  int windows_each = 1;
  // At least a vector. The blocks lie end to end in the output.
  int64_t block_bytes = 0;
  int64_t blocks = 0;
  const uint8_t* source = nullptr;
  int64_t source_step = 0;
  uint8_t* output = nullptr;
};

// For KernelsFor.
struct ShuffleKernels {
  // With vectors of `wide_bytes`, and of kLeastShuffleBytes.
  int wide_bytes = kLeastShuffleBytes;
  void (*shuffle_wide)(ShuffleJob job) = nullptr;
  void (*shuffle_narrow)(ShuffleJob job) = nullptr;
  // Writes element i of each of up to kMaxInterleavedPlanes, for each i below
  // `count`. The step is in bytes.
  void (*interleave)(int64_t planes, int64_t count, int element_bytes,
                     const uint8_t* source, int64_t plane_step,
                     uint8_t* destination) = nullptr;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_MOVEMENT_SHUFFLE_H_
