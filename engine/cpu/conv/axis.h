// The geometry of a convolution along its height or its width.

#ifndef QCONV_ENGINE_CPU_CONV_AXIS_H_
#define QCONV_ENGINE_CPU_CONV_AXIS_H_

#include <algorithm>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// [first, end).
struct Interval {
  int64_t first = 0;
  int64_t end = 0;

  int64_t size() const { return end - first; }
  // Its size is not positive if the two do not meet.
  Interval Intersect(Interval other) const {
    return {std::max(first, other.first), std::min(end, other.end)};
  }
};

// Part `index` of [0, size) cut into `parts` nearly equal ones.
inline Interval PartOf(int64_t size, int64_t parts, int64_t index) {
  return {size * index / parts, size * (index + 1) / parts};
}

inline Interval RowsOf(Stripe stripe, int64_t height) {
  return PartOf(height, stripe.count, stripe.index);
}

// The same rows as a range of pixels.
inline Interval PixelsOf(Stripe stripe, const ImageShape& shape) {
  const Interval rows = RowsOf(stripe, shape.height);
  return {rows.first * shape.width, rows.end * shape.width};
}

// Neighbouring outputs for which the same taps lie on the image.
struct TapRun {
  Interval outputs;
  TapRange taps;
};
using TapRuns = absl::InlinedVector<TapRun, 8>;

struct Axis {
  // Outside [0, inputs) it is padding.
  int64_t InputOf(int64_t output, int64_t tap) const {
    return output * window.stride - pad + tap * window.dilation;
  }
  bool OnImage(int64_t input) const { return input >= 0 && input < inputs; }

  // Covers the outputs, with at most 2 * taps + 1 runs.
  TapRuns Runs() const;

  WindowAxis window;
  int64_t pad = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
};

// Where the inputs of some outputs lie along one axis of a buffer.
struct Patch {
  // The image itself.
  static Patch InPlace(const Axis& axis, Interval outputs);
  // A copy of every input from the first to the last, or else of each output's
  // taps in turn (im2col) where strides or dilations make that smaller, or
  // where `adjacent_taps` needs it.
  static Patch Staged(const Axis& axis, Interval outputs,
                      bool adjacent_taps = false);

  int64_t PositionOf(int64_t output, int64_t tap) const {
    return origin + output * output_step + tap * tap_step;
  }
  // The input that belongs at `position` of a staged patch.
  int64_t InputAt(const Axis& axis, int64_t position) const {
    if (!tap_by_tap) return axis.InputOf(first_output, 0) + position;
    return axis.InputOf(first_output + position / axis.window.taps,
                        position % axis.window.taps);
  }

  bool tap_by_tap = false;
  int64_t size = 0;
  int64_t first_output = 0;
  int64_t origin = 0;
  int64_t output_step = 0;
  int64_t tap_step = 0;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_CONV_AXIS_H_
