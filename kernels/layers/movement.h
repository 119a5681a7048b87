// Layers that move elements. docs/movement.md defines the results.

#ifndef QCONV_KERNELS_LAYERS_MOVEMENT_H_
#define QCONV_KERNELS_LAYERS_MOVEMENT_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/layers/types.h"

namespace qconv {

// Reads the output's elements, in order, from positions that `axes` count out.
// With nothing but `type` set it copies an image of any size, even of BIT.
struct StridedCopy {
  struct Axis {
    int64_t size = 1;
    // In elements of the input. It may be negative.
    int64_t stride = 1;
  };
  static constexpr int kMaxAxes = 7;

  DataType type = DataType::kInt8;
  // The default is the input's.
  std::optional<ImageShape> output = std::nullopt;
  // Outermost first. None means that the bytes stay in order.
  std::vector<Axis> axes = {};
  int64_t first_element = 0;
  // What an input of open size must turn out to have.
  std::optional<int64_t> input_elements = std::nullopt;
};

struct Padding {
  DataType type = DataType::kInt8;
  ImageShape before = {0, 0, 0};
  ImageShape after = {0, 0, 0};
  // An element of `type`, in its first bytes.
  std::array<uint8_t, 4> value = {};
};

// Sees each image as the same number of rows. A row of the output is that row
// of every input in turn.
struct Concatenation {
  // With a pointer and a size for each, OpenCL's arguments fit 1024 bytes.
  static constexpr int kMaxInputs = 80;

  int64_t Rows(const ImageShape& image) const {
    if (axis == &ImageShape::height) return 1;
    return axis == &ImageShape::width ? image.height * slabs : image.pixels();
  }

  DataType type = DataType::kInt8;
  int input_count = 1;
  int64_t ImageShape::* axis = &ImageShape::channels;
  // Above rank 4 the width is several axes. This is the product of those that
  // come before the joined one.
  int64_t slabs = 1;
};

// Which input each output takes along one axis of a Resize.
struct Sampling {
  int64_t InputOf(int64_t output) const {
    int64_t input = output * fixed_step >> 16;
    if (fixed_step == 0) {
      const float position =
          (static_cast<float>(output) + offset) * multiplier / divisor - shift;
      // Only a position above -1 is ever negative, and it takes input 0.
      if (position < 0) return 0;
      input = static_cast<int64_t>(position);
      if (position - static_cast<float>(input) > threshold) ++input;
    }
    return input < last_input ? input : last_input;
  }

  int64_t last_input = 0;
  // If it is not 0, the position's step in 16.16 fixed point.
  int64_t fixed_step = 0;
  float offset = 0;
  float multiplier = 1;
  float divisor = 1;
  float shift = 0;
  // A position whose fraction is above this rounds up.
  float threshold = 1;
};

// Nearest-neighbour resizing.
struct Resize {
  // One of the two is 0.
  struct Axis {
    int64_t size = 0;
    float scale = 0;
  };

  // Along the height and the width.
  std::array<Sampling, 2> Samplings(const Geometry& geometry) const {
    const ImageShape& in = geometry.input;
    const ImageShape& out = geometry.output;
    // ONNX Runtime copies an image that keeps its size, whatever the scales.
    const bool same = in == out;
    if (arithmetic == Arithmetic::kOnnxRuntime) {
      return {OnnxSampling(in.height, out.height, same ? 1 : y.scale),
              OnnxSampling(in.width, out.width, same ? 1 : x.scale)};
    }
    return {TfliteSampling(in.height, out.height),
            TfliteSampling(in.width, out.width)};
  }

  DataType type = DataType::kInt8;
  Axis y = {};
  Axis x = {};
  // None of these is kUnspecified.
  Coordinates coordinates = Coordinates::kAsymmetric;
  Nearest nearest = Nearest::kFloor;
  Arithmetic arithmetic = Arithmetic::kOnnxRuntime;

 private:
  Sampling OnnxSampling(int64_t inputs, int64_t outputs, float scale) const {
    Sampling sampling = {inputs - 1};
    const auto from = static_cast<float>(inputs);
    const auto to = static_cast<float>(outputs);
    if (scale == 0) scale = to / from;
    if (scale == 1) return {.last_input = inputs - 1, .fixed_step = 1 << 16};
    if (coordinates != Coordinates::kAlignCorners) {
      sampling.divisor = scale;
    } else if (outputs > 1) {
      sampling.multiplier = from - 1;
      sampling.divisor = to - 1;
    }
    if (coordinates == Coordinates::kHalfPixel) {
      sampling.offset = sampling.shift = 0.5F;
    }
    // A fraction within 1e-6 of a half counts as a tie.
    if (nearest == Nearest::kTiesDown) sampling.threshold = 0.5F + 0x10p-24F;
    if (nearest == Nearest::kTiesUp) sampling.threshold = 0.5F - 0x22p-25F;
    if (nearest == Nearest::kCeil) sampling.threshold = 0;
    return sampling;
  }

  Sampling TfliteSampling(int64_t inputs, int64_t outputs) const {
    Sampling sampling = {inputs - 1};
    const int corners =
        coordinates == Coordinates::kAlignCorners && outputs > 1 ? 1 : 0;
    sampling.multiplier = static_cast<float>(inputs - corners) /
                          static_cast<float>(outputs - corners);
    if (coordinates == Coordinates::kAlignCorners) {
      sampling.threshold = 0.5F - 0x1p-25F;
    } else if (coordinates == Coordinates::kHalfPixel) {
      sampling.offset = 0.5F;
    } else if (arithmetic == Arithmetic::kXnnpack && Is8Bit(type) &&
               inputs < 1 << 15) {
      sampling.fixed_step = (inputs << 16) / outputs + 1;
    }
    return sampling;
  }
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_MOVEMENT_H_
