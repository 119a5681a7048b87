// The kernels of kernels/layers/dynamic.h. Get them from KernelsFor. They need
// no alignment, and touch no byte outside their elements.

#ifndef QCONV_KERNELS_CPU_DYNAMIC_KERNELS_H_
#define QCONV_KERNELS_CPU_DYNAMIC_KERNELS_H_

#include <cstdint>

#include "kernels/layers/dynamic.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// A pixel of Extremes.
struct FloatRange {
  float low = 0;
  float high = 0;
};

// Pixels that share a scale.
struct SumsJob {
  const ScaleSums* layer = nullptr;
  // The layer's tables.
  const int32_t* weight_sums = nullptr;
  const float* weight_scales = nullptr;
  const float* bias = nullptr;
  ChosenScale chosen = {};
  const uint8_t* input = nullptr;
  uint8_t* output = nullptr;
  int64_t pixels = 0;
  int channels = 0;
};

struct DynamicKernels {
  FloatRange (*find_range)(const uint8_t* floats, int64_t count) = nullptr;
  void (*quantize)(DynamicQuantization rule, ChosenScale chosen,
                   const uint8_t* floats, int64_t count,
                   uint8_t* codes) = nullptr;
  void (*scale_sums)(const SumsJob& job) = nullptr;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_DYNAMIC_KERNELS_H_
