// Tensors as clients describe them. proto/qconv/v1/tensor.proto documents the
// fields.

#ifndef QCONV_ENGINE_TENSOR_TENSOR_H_
#define QCONV_ENGINE_TENSOR_TENSOR_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "kernels/layers/types.h"

namespace qconv {

// A dimension that each request chooses.
inline constexpr int64_t kAnySize = -1;
inline constexpr int kMaxRank = 8;

struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  std::optional<int32_t> axis;

  bool empty() const { return scales.empty() && zero_points.empty(); }
  bool per_channel() const {
    return scales.size() > 1 || zero_points.size() > 1;
  }
  float scale(int64_t channel = 0) const;
  int32_t zero_point(int64_t channel = 0) const;
};

struct TensorInfo {
  std::string name;
  DataType data_type = DataType::kUnspecified;
  std::vector<int64_t> shape;
  Layout layout = Layout::kUnspecified;
  Quantization quantization;
  BitOrder bit_order = BitOrder::kUnspecified;
};

// Borrows its bytes, which need no alignment.
struct TensorView {
  TensorInfo info;
  std::span<const uint8_t> data;
};

// Any tensor seen as a list of images: the batch of an activation, or the
// output channels of weights. One that is not 4-D has a single row.
struct Dimensions {
  int64_t count = 1;
  ImageShape image;
};
Dimensions DimensionsOf(const TensorInfo& info);

// The inverse of DimensionsOf for a 4-D layout.
std::vector<int64_t> ShapeOf(const Dimensions& dimensions, Layout layout);

// The shape of a tensor of the rank and layout of `like`. Unless it is 4-D,
// only its count may differ, and the open middle axis of a 3-D one.
std::vector<int64_t> ShapeLike(const TensorInfo& like,
                               const Dimensions& dimensions);

// The index in `shape` of the axis that quantization may vary along.
int ChannelAxis(const TensorInfo& info);

// The size of the data, or kSaturated. Every dimension must be positive.
int64_t ByteSize(const TensorInfo& info);
int64_t ByteSize(const Dimensions& dimensions, DataType type, Layout layout);

enum class TensorRole {
  kActivation,
  kModelInput,  // An activation that may have kAnySize dimensions.
  kWeights,
};

// Checks that a description is consistent. Errors begin with `field`.
absl::Status CheckTensorInfo(const TensorInfo& info, TensorRole role,
                             std::string_view field);

// Also checks the size of the data.
absl::Status CheckTensor(const TensorView& tensor, TensorRole role,
                         std::string_view field);

// Checks the `quantization` under `field`, for `channels` channels of `type`.
absl::Status CheckQuantization(const Quantization& quantization, DataType type,
                               int64_t channels, int channel_axis,
                               std::string_view field);

}  // namespace qconv

#endif  // QCONV_ENGINE_TENSOR_TENSOR_H_
