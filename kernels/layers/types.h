// The vocabulary shared by the kernels and the engine. The enumerators have the
// numbers of their namesakes in proto/qconv/v1.

#ifndef QCONV_KERNELS_LAYERS_TYPES_H_
#define QCONV_KERNELS_LAYERS_TYPES_H_

#include <cstdint>
#include <vector>

namespace qconv {

enum class DataType {
  kUnspecified,
  kInt8,
  kUint8,
  kInt16,
  kInt32,
  kFloat16,
  kFloat32,
  kBit,
  kInt64,
};
enum class Layout { kUnspecified, kNhwc, kNchw, kNc4hw4, kOhwi, kOihw, kHwio };
enum class BitOrder { kUnspecified, kLsbFirst, kMsbFirst };
enum class AutoPad { kUnspecified, kSameUpper, kSameLower, kValid };
enum class PadMode { kUnspecified, kZero, kMinusOne, kPlusOne };
enum class Activation { kNone, kRelu, kRelu6, kHardSwish, kSigmoid };
enum class Rounding {
  kUnspecified,
  kOnnxRuntime,
  kGemmlowp,
  kTfliteSingle,
  kMnn,
  kMegEngine,
  kFloat64,
};
enum class Arithmetic {
  kUnspecified,
  kOnnxRuntime,
  kLiteRt,
  kTfliteMicro,
  kXnnpack,
};
enum class DynamicQuantization {
  kNone,
  kOnnxRuntime,
  kLiteRtSymmetric,
  kLiteRtAsymmetric,
  kLiteRtChained,
};
enum class Operator {
  kUnspecified,
  kAdd,
  kSubtract,
  kMultiply,
  kPrelu,
  kDivide,
  kMinimum,
  kMaximum,
};
enum class FloatFunction {
  kNone,
  kSquareRoot,
  kFloor,
  kExp,
  kErf,
  kLog,
  kLogistic,
  kSilu,
};
enum class Coordinates {
  kUnspecified,
  kAsymmetric,
  kHalfPixel,
  kAlignCorners,
  kPytorchHalfPixel,
};
enum class Nearest { kUnspecified, kFloor, kCeil, kTiesDown, kTiesUp };

constexpr bool Is8Bit(DataType type) {
  return type == DataType::kInt8 || type == DataType::kUint8;
}

constexpr bool IsFloat(DataType type) {
  return type == DataType::kFloat16 || type == DataType::kFloat32;
}

constexpr bool IsFixedPoint(Rounding rounding) {
  return rounding == Rounding::kGemmlowp || rounding == Rounding::kTfliteSingle;
}

// A BIT element has no bytes of its own: see PixelBytes.
constexpr int ElementBytes(DataType type) {
  switch (type) {
    case DataType::kInt8:
    case DataType::kUint8:
      return 1;
    case DataType::kInt16:
    case DataType::kFloat16:
      return 2;
    case DataType::kInt32:
    case DataType::kFloat32:
      return 4;
    case DataType::kInt64:
      return 8;
    case DataType::kUnspecified:
    case DataType::kBit:
      break;
  }
  return 0;
}

// The size of a pixel between layers. BIT channels fill little-endian 32-bit
// words from the lowest bit, and the spare bits of the last word are zero.
constexpr int64_t PixelBytes(DataType type, int64_t channels) {
  return type == DataType::kBit ? (channels + 31) / 32 * 4
                                : channels * ElementBytes(type);
}

// The range of an 8-bit type.
constexpr int Lowest(DataType type) {
  return type == DataType::kInt8 ? -128 : 0;
}
constexpr int Highest(DataType type) { return Lowest(type) + 255; }

// One image of a batch. Between layers it is dense and channels-last.
struct ImageShape {
  int64_t height = 1;
  int64_t width = 1;
  int64_t channels = 1;

  int64_t pixels() const { return height * width; }
  int64_t elements() const { return pixels() * channels; }
  bool operator==(const ImageShape&) const = default;
};

// A layer's sizes for one input size.
struct Geometry {
  ImageShape input;
  ImageShape output;
  int pad_top = 0;
  int pad_left = 0;
  // Of the inputs after the first.
  std::vector<ImageShape> other_inputs = {};
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_TYPES_H_
