// The least that any kernel has to do for one image of a layer.

#ifndef QCONV_BENCH_FLOOR_H_
#define QCONV_BENCH_FLOOR_H_

#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"
#include "workloads/layers.h"

namespace qconv::bench {

struct LeastWork {
  // Twice the multiply-adds of the taps that lie on the image.
  double operations = 0;
  // Of the input pixels that some tap meets.
  int64_t input_bytes = 0;
  int64_t weight_bytes = 0;
  int64_t output_bytes = 0;
};

// `type` is that of the input, the weights and the output.
LeastWork LeastWorkOf(const ConvShape& shape, const Geometry& geometry,
                      DataType type);
LeastWork LeastWorkOf(const LayerShape& shape, DataType type);

}  // namespace qconv::bench

#endif  // QCONV_BENCH_FLOOR_H_
