// The CPU's kernels for the layers of kernels/layers/reductions.h. Get them
// from KernelsFor. They touch no byte outside their elements.

#ifndef QCONV_KERNELS_CPU_REDUCTIONS_REDUCTIONS_H_
#define QCONV_KERNELS_CPU_REDUCTIONS_REDUCTIONS_H_

#include <cstdint>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/reduction_terms.h"
#include "kernels/layers/reductions.h"

namespace qconv::cpu {

// Output pixels whose windows have the same taps. All steps are in elements.
struct PoolingJob {
  const Reducer* reducer = nullptr;
  Divisor divisor;
  // The first tap of the first channel of the first pixel.
  const uint8_t* input = nullptr;
  uint8_t* output = nullptr;
  // Through the input. For kMax, channels are adjacent and the taps are in the
  // two innermost loops. There may be no taps.
  Loop pixels;
  Loop channels;
  Loop taps[kMaxLoops];
  // From one output pixel to the next. Its channels are adjacent.
  int64_t output_step = 0;
  // If not 0, each pixel's window is the one before, moved by so many taps of
  // the innermost loop. It needs integer sums, adjacent channels, and the taps
  // in the two innermost loops.
  int64_t slide = 0;
};

struct PoolingKernels {
  void (*pool)(const PoolingJob& job) = nullptr;
};

// Pixels that follow each other, for a kernel that takes each one's channels
// together. It works on blocks of them, in passes: the long chains of
// operations that one pixel needs then overlap with those of its neighbours.
struct PixelsJob {
  // A block has up to so many elements, or else one pixel.
  static constexpr int kBlockElements = 1024;
  static constexpr int kBlockPixels = 256;

  // Of each of the two arrays in `scratch`.
  [[gnu::always_inline]] static int64_t ArrayFloats(int64_t channels) {
    return (channels > kBlockElements ? channels : kBlockElements) +
           kMaxBlockChannels;
  }

  const uint8_t* input = nullptr;
  uint8_t* output = nullptr;
  int64_t pixels = 0;
  int channels = 0;
  float* scratch = nullptr;
};

// The members of a Softmax that a kernel reads.
struct SoftmaxJob : PixelsJob {
  const Softmax* layer = nullptr;
  const float* exponentials = nullptr;
  const int32_t* fixed_exponentials = nullptr;
};

struct SoftmaxKernels {
  void (*softmax)(const SoftmaxJob& job) = nullptr;
};

// Lines whose outputs are adjacent.
struct ArgMaxJob {
  const ArgMax* layer = nullptr;
  // The first element of the first line, and the image's elements from there
  // on.
  const uint8_t* input = nullptr;
  int64_t readable = 0;
  uint8_t* output = nullptr;
  int64_t lines = 0;
  int length = 0;
  // The elements from one of a line to the next. If it is 1 the lines follow
  // each other, and otherwise they lie side by side.
  int64_t step = 1;
};

struct ArgMaxKernels {
  void (*arg_max)(const ArgMaxJob& job) = nullptr;
};

// Some rows of one product.
struct MatMulJob {
  static constexpr int kMaxRows = 24;

  const MatMul* layer = nullptr;
  // For 8-bit operands. Its tables repeat the one channel.
  const Epilogue* epilogue = nullptr;
  // The first of the rows, the whole second matrix, and the first result.
  const uint8_t* a = nullptr;
  const uint8_t* b = nullptr;
  uint8_t* output = nullptr;
  int rows = 0;
};

struct MatMulKernels {
  void (*multiply)(const MatMulJob& job) = nullptr;
};

struct LayerNormJob : PixelsJob {
  const LayerNorm* layer = nullptr;
  const float* scales = nullptr;
  const float* offsets = nullptr;
};

struct LayerNormKernels {
  void (*normalize)(const LayerNormJob& job) = nullptr;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_REDUCTIONS_REDUCTIONS_H_
