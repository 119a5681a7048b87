// The memory that one operation reads and writes for one image.

#ifndef QCONV_ENGINE_CPU_IMAGE_BUFFERS_H_
#define QCONV_ENGINE_CPU_IMAGE_BUFFERS_H_

#include <atomic>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {

// Pixels that start `stride` bytes apart, row after row. The stride is more
// than a pixel's size in a view into a wider tensor.
template <typename Byte>
struct Pixels {
  Byte* At(int64_t pixel) const { return data + pixel * stride; }
  // The same memory, from `pixel` on.
  Pixels From(int64_t pixel) const { return {At(pixel), stride}; }

  Byte* data = nullptr;
  int64_t stride = 0;
};

using InputPixels = Pixels<const uint8_t>;
using OutputPixels = Pixels<uint8_t>;

// Some neighbouring channels of some neighbouring pixels.
struct Piece {
  int64_t first_pixel = 0;
  int64_t pixels = 0;
  int64_t first_channel = 0;
  int64_t channels = 0;
};

// What one thread prefetches as it ends its share of a convolution.
struct alignas(64) LaterWeights {
  // The ends of that share's tasks, for one image, and of its channel blocks.
  int64_t end_task = 0;
  int64_t end_block = 0;
  // The first weights that it will need in the next convolution.
  Upcoming upcoming;
};

struct ImageBuffers;

// An operation that can run on each piece of a convolution's output as soon as
// that is written, while it is still in the core's cache.
class Follower {
 public:
  virtual ~Follower() = default;
  // Every input has the output's size, and may be in the output's place.
  virtual void RunPiece(const ImageBuffers& image,
                        const Piece& piece) const = 0;
};

struct ImageBuffers {
  bool Cancelled() const {
    return cancelled != nullptr && cancelled->load(std::memory_order_relaxed);
  }

  // The tensors are views only where the driver's ViewSupport allows that.
  // Every image of a call has the same strides.
  InputPixels input;
  absl::InlinedVector<InputPixels, 1> other_inputs = {};
  OutputPixels output;
  // The pixels of the image that come before the start of those tensors.
  int64_t skipped_pixels = 0;
  // Image::index, which selects a full bias.
  int64_t index = 0;
  // A convolution's driver sets it, from `index`, for its tasks.
  const uint8_t* full_bias = nullptr;
  const std::atomic<bool>* cancelled = nullptr;
  // Empty, or one for each thread of the team.
  std::span<LaterWeights> later_weights = {};
  // If set, a convolution owes the follower every element of the output, once.
  // The follower's buffers may name another, which then runs after it.
  const Follower* follower = nullptr;
  const ImageBuffers* follower_buffers = nullptr;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_IMAGE_BUFFERS_H_
