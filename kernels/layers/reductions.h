// Layers that combine many elements into one. docs/operators.md defines the
// results.

#ifndef QCONV_KERNELS_LAYERS_REDUCTIONS_H_
#define QCONV_KERNELS_LAYERS_REDUCTIONS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

// How several input elements become one output element of the same type.
struct Reducer {
  enum class Method {
    kMax,
    // These sum in float32: floats as they are, and 8-bit elements dequantized.
    // The last adds the output's zero point before it rounds.
    kFloat,
    kDequantized,
    kDequantizedAffine,
    // These sum 8-bit elements exactly. The first ignores the quantization.
    kQuotient,
    kFloatScale,
    kFloatAffine,
    kFixedPoint,
  };

  bool sums_integers() const { return method >= Method::kQuotient; }

  Method method = Method::kMax;
  DataType type = DataType::kFloat32;
  // For floats: kNone, kRelu or kRelu6.
  Activation activation = Activation::kNone;
  // For 8-bit elements.
  int input_zero_point = 0;
  float input_scale = 1;
  float output_scale = 1;
  OutputRange range;
  // sx / sy, for kFixedPoint.
  int32_t multiplier = 0;
  int32_t shift = 0;
};

struct Pooling {
  // The taps that an average divides by. With `ceil_mode` a window can overhang
  // the padding.
  enum class Counted { kOnImage, kOnPaddedImage, kAll };

  WindowAxis y;
  WindowAxis x;
  AutoPad auto_pad = AutoPad::kUnspecified;
  bool ceil_mode = false;
  Counted counted = Counted::kOnImage;
  Reducer reducer;
};

struct Mean {
  // The input's axes after the batch. If it is empty they are the height, the
  // width and the channels of the image.
  std::vector<int64_t> sizes;
  // The indices of the axes that remain, in the output's order.
  std::vector<int> kept;
  // Unset if it is the input's, with 1 along the other axes.
  std::optional<ImageShape> output;
  Reducer reducer;
};

// Along the channels of each pixel.
struct Softmax {
  enum class Method {
    kFloat,
    // rne(exponential * factor / sum).
    kQuotient,
    // rha(exponential * (1 / (sum * factor))).
    kReciprocal,
    kFixedPoint,
  };

  Method method = Method::kFloat;
  DataType input_type = DataType::kFloat32;
  DataType output_type = DataType::kFloat32;
  // Beta for kFloat.
  float factor = 1;
  // The method's table, of 256 entries, by an 8-bit element's distance from the
  // largest. No float is denormal; the integers have 31 fractional bits.
  std::vector<float> exponentials;
  std::vector<int32_t> fixed_exponentials;
  OutputRange range;
};

// The index of the best element of each line along an axis.
struct ArgMax {
  // An image as the array [outer][length][inner].
  struct Lines {
    int64_t outer = 1;
    int64_t length = 1;
    int64_t inner = 1;
  };

  Lines LinesOf(const ImageShape& image) const {
    const int64_t length = image.*axis / (before * after);
    int64_t inner = after;
    if (axis != &ImageShape::channels) inner *= image.channels;
    if (axis == &ImageShape::height) inner *= image.width;
    return {image.elements() / (length * inner), length, inner};
  }

  DataType type = DataType::kInt8;
  DataType index_type = DataType::kInt64;
  int64_t ImageShape::* axis = &ImageShape::channels;
  // Above rank 4 the width is several axes. These are the products of those
  // before and after the searched one.
  int64_t before = 1;
  int64_t after = 1;
  // Unset if it is the input's, with 1 along the searched axis.
  std::optional<ImageShape> output = std::nullopt;
  bool smallest = false;
  bool last = false;
  bool skips_nan = false;
};

// `count` products of a matrix of `rows` by `depth` and one of `depth` by
// `columns`. Each operand's matrices are row-major and follow each other.
struct MatMul {
  int64_t count = 1;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  std::array<DataType, 2> input_types = {};
  // For 8-bit operands. Their sums wrap modulo 2^32.
  std::array<int, 2> zero_points = {};
  // Of one channel, which stands for all. For floats it has only its type.
  Requantization requantization = {};
};

// Along the channels of each pixel. Each side is FLOAT32 or 8-bit.
struct LayerNorm {
  // The partial sums of a mean or a variance. Their number is part of the
  // result.
  static constexpr int kPartialSums = 8;

  DataType input_type = DataType::kFloat32;
  DataType output_type = DataType::kFloat32;
  float input_scale = 1;
  int input_zero_point = 0;
  float epsilon = 0;
  // Per channel.
  std::vector<float> scales = {};
  std::vector<float> offsets = {};
  float output_scale = 1;
  OutputRange range = {};
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_REDUCTIONS_H_
