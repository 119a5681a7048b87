// The layers that end a single-shot detector. docs/operators.md defines the
// results.

#ifndef QCONV_KERNELS_LAYERS_DETECTION_H_
#define QCONV_KERNELS_LAYERS_DETECTION_H_

#include <array>
#include <cstdint>

#include "kernels/layers/shared_array.h"
#include "kernels/layers/types.h"

namespace qconv {

// A pixel of their outputs. Each row of such an image is a list of boxes.
struct Detection {
  static constexpr int kChannels = 8;

  float top;
  float left;
  float bottom;
  float right;
  float label;
  float score;
  // 1, or 0 in a spare entry, whose fields above are 0 too.
  float found;
  // In the output of Suppression, how many the list has found. Otherwise 0.
  float count;
};

// Reads a pixel of encodings and one of scores for each anchor. With a third
// input, each anchor's best class as INT32, it writes one list. Otherwise it
// writes a list for each class.
struct DecodeBoxes {
  struct Operand {
    DataType type = DataType::kFloat32;
    float scale = 1;
    int zero_point = 0;
  };

  Operand encodings = {};
  Operand scores = {};
  bool per_class = false;
  int background_classes = 0;
  float min_score = 0;
  // Both in the order y, x, height, width.
  std::array<float, 4> divisors = {};
  SharedArray<float> anchors = {};
};

// Takes the best box of each list, drops those that overlap it, and goes on
// until it has `count`. Of equal scores the earlier is better.
struct Suppression {
  // A work group has a bit of local memory for each.
  static constexpr int64_t kMaxBoxes = 1 << 17;

  int64_t count = 1;
  // Infinity drops none.
  float max_overlap = 1;
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_DETECTION_H_
