// The layers around an Int8Conv whose input is quantized by its own range.
// docs/operators.md defines the results.
//
//   floats -> Extremes -> ChooseScale ----------------------+
//      |                       |                            |
//      +---------------> QuantizeByScale -> Int8Conv -> ScaleSums
//
// The convolution knows no zero point z, and has no padding. QuantizeByScale
// pads with z instead, so that every sum holds z times the sum of its weights,
// which ScaleSums takes away.

#ifndef QCONV_KERNELS_LAYERS_DYNAMIC_H_
#define QCONV_KERNELS_LAYERS_DYNAMIC_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

// Cuts an image of floats into parts, and writes a pixel for each: its smallest
// and its largest element. Both count 0 in, and leave NaN out.
struct Extremes {
  // Of every part but the last.
  static constexpr int64_t PartElements(int64_t elements) {
    return std::max<int64_t>(2048, (elements / 8192 + 1) * 16);
  }
};

// A pixel of ChooseScale's output.
struct ChosenScale {
  static constexpr int kChannels = 4;

  float scale;
  // What LiteRT multiplies by.
  float inverse;
  // Of the codes as UINT8.
  float zero_point;
  float unused;
};

// From floats to the ChosenScale for their range.
struct ChooseScale {
  DynamicQuantization rule = DynamicQuantization::kOnnxRuntime;
  // Whether each pixel has its own. Otherwise the image has one.
  bool per_pixel = false;
};

// From floats and their ChosenScale to UINT8, with the padding of `shape`.
struct QuantizeByScale {
  DynamicQuantization rule = DynamicQuantization::kOnnxRuntime;
  ConvShape shape = {};
};

// From INT32 sums and the ChosenScale to FLOAT32.
struct ScaleSums {
  // Whether a sum is multiplied by the two scales in turn, rather than by their
  // product.
  bool chained = false;
  Activation activation = Activation::kNone;
  // Per channel. The first is the sum of w - zw, modulo 2^32.
  std::vector<int32_t> weight_sums = {};
  std::vector<float> weight_scales = {};
  std::vector<float> bias = {};
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_DYNAMIC_H_
