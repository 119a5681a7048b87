// Layers that move elements. docs/operators.md defines the results.

#ifndef QCONV_KERNELS_LAYERS_MOVEMENT_H_
#define QCONV_KERNELS_LAYERS_MOVEMENT_H_

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "kernels/layers/shared_array.h"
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

// A StridedCopy of an input of open size. It cuts each axis of the image,
// splits what is left into factors, and joins those to the axes of the output.
// Axes are numbered in the order of ImageShape's members.
struct OpenCopy {
  // As Python's start:end:step.
  struct Cut {
    int64_t start = 0;
    int64_t end = std::numeric_limits<int64_t>::max();
    int64_t step = 1;
  };
  struct Factor {
    static constexpr int64_t kRest = -1;

    int axis = 0;
    int64_t size = kRest;
  };

  DataType type = DataType::kInt8;
  std::array<Cut, 3> cuts = {};
  // Those of one axis are outermost first.
  std::vector<Factor> factors = {{.axis = 0}, {.axis = 1}, {.axis = 2}};
  // Indices into `factors`, outermost first.
  std::array<std::vector<int>, 3> joins = {{{0}, {1}, {2}}};
};

// Sees its input as [outer][sizes...][inner], and writes [outer][count][inner].
// The indices, [count][sizes.size()], are the second input or the constant.
struct Gather {
  static constexpr int kMaxIndexedAxes = 4;

  int64_t OuterOf(const ImageShape& result) const {
    return result.elements() / (count * inner);
  }

  DataType type = DataType::kInt8;
  DataType index_type = DataType::kInt32;
  std::vector<int64_t> sizes = {};
  int64_t inner = 1;
  int64_t count = 1;
  SharedArray<uint8_t> constant = {};
  // Unset if it is the input's, with `count` channels.
  std::optional<ImageShape> output = std::nullopt;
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

// The size of a resized image, and where its pixels lie on the input.
struct ResizeGrid {
  // One of the two is 0.
  struct Axis {
    int64_t size = 0;
    float scale = 0;
  };

  Axis y = {};
  Axis x = {};
  // Neither is kUnspecified.
  Coordinates coordinates = Coordinates::kAsymmetric;
  Arithmetic arithmetic = Arithmetic::kOnnxRuntime;
};

// Nearest-neighbour resizing.
struct Resize {
  DataType type = DataType::kInt8;
  ResizeGrid grid = {};
  // It is not kUnspecified.
  Nearest nearest = Nearest::kFloor;
};

struct BilinearResize {
  // How four input elements become one. All but the last compute in float32.
  enum class Method {
    // Each element times the product of its two weights. 8 bits truncate.
    kProducts,
    // The same on the real values of 8-bit elements, quantized again.
    kDequantized,
    // Each element times one weight and then the other. 8 bits round.
    kChained,
    // Steps along the differences of floats, across and then down.
    kDifferences,
    // Exact sums of 8-bit elements, rounded as the grid's arithmetic does.
    kFixedPoint,
  };

  DataType type = DataType::kInt8;
  ResizeGrid grid = {};
  Method method = Method::kProducts;
  // For kDequantized. The other methods leave them as they are here.
  float scale = 1;
  int zero_point = 0;
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_MOVEMENT_H_
