// The kernels of kernels/layers/elementwise.h. They need no alignment, touch no
// byte outside their runs, and may write over an input.

#ifndef QCONV_KERNELS_CPU_ELEMENTWISE_KERNELS_H_
#define QCONV_KERNELS_CPU_ELEMENTWISE_KERNELS_H_

#include <cstdint>

#include "kernels/layers/batch_norm.h"
#include "kernels/layers/elementwise.h"

namespace qconv::cpu {

// `rows` runs of `count` elements.
struct ElementRuns {
  // The operands as the arithmetic takes them, after any swap.
  const uint8_t* a = nullptr;
  const uint8_t* b = nullptr;
  uint8_t* output = nullptr;
  int64_t count = 0;
  int64_t rows = 1;
  // The bytes from one run to the next.
  int64_t a_step = 0;
  int64_t b_step = 0;
  int64_t output_step = 0;
};

// For KernelsFor.
struct ElementKernels {
  void (*combine)(const Elementwise& layer, ElementRuns runs) = nullptr;
  // The rest do not read `b`.
  void (*look_up)(const Lookup& layer, ElementRuns runs) = nullptr;
  void (*apply)(const Unary& layer, ElementRuns runs) = nullptr;
  void (*cast)(const Cast& layer, ElementRuns runs) = nullptr;
  // Each run is a pixel.
  void (*normalize)(const BatchNorm& norm, ElementRuns runs) = nullptr;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_ELEMENTWISE_KERNELS_H_
