// The CPU's kernel for BilinearResize. Get it from KernelsFor.

#ifndef QCONV_KERNELS_CPU_MOVEMENT_BILINEAR_H_
#define QCONV_KERNELS_CPU_MOVEMENT_BILINEAR_H_

#include <cstdint>

#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/sampling.h"

namespace qconv::cpu {

// A block of an output image: the same run of elements in each of some rows.
struct BilinearJob {
  // So that the kernel's six arrays of floats stay in the level 1 cache.
  static constexpr int kMaxElements = 1024;

  const BilinearResize* layer = nullptr;
  BlendRounding rounding = {};
  // The whole image.
  const uint8_t* input = nullptr;
  ImageShape input_shape;
  // The block's first element, and the bytes from one row to the next.
  uint8_t* output = nullptr;
  int64_t output_step = 0;
  // One for each row of the block, and for each pixel that the run touches.
  const Neighbours* rows = nullptr;
  const Neighbours* columns = nullptr;
  int row_count = 0;
  // The run may begin and end within a pixel.
  int first_channel = 0;
  int elements = 0;
};

struct BilinearKernels {
  void (*resize)(const BilinearJob& job) = nullptr;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_MOVEMENT_BILINEAR_H_
