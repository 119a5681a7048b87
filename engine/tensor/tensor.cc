#include "engine/tensor/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/limits.h"

// The checks here run on every request, so their errors name a field relative
// to the tensor and get their prefix only on failure.

namespace qconv {
namespace {

// Where a 4-D layout keeps each of the Dimensions in its shape.
struct Axes {
  int count, height, width, channels;
};

Axes AxesOf(Layout layout) {
  switch (layout) {
    case Layout::kNchw:
    case Layout::kNc4hw4:
    case Layout::kOihw:
      return {.count = 0, .height = 2, .width = 3, .channels = 1};
    case Layout::kHwio:
      return {.count = 3, .height = 0, .width = 1, .channels = 2};
    default:
      return {.count = 0, .height = 1, .width = 2, .channels = 3};
  }
}

bool IsWeightLayout(Layout layout) {
  return layout == Layout::kOhwi || layout == Layout::kOihw ||
         layout == Layout::kHwio;
}

absl::Status CheckLayout(const TensorInfo& info, TensorRole role) {
  if (info.shape.size() != 4) {
    if (info.layout == Layout::kUnspecified) return absl::OkStatus();
    return WrongField(".shape", Text(info.shape), "4 dimensions for layout ",
                      Text(info.layout));
  }
  const bool weights = role == TensorRole::kWeights;
  if (info.layout == Layout::kUnspecified ||
      IsWeightLayout(info.layout) != weights) {
    return WrongField(".layout", Text(info.layout),
                      weights ? "OHWI, OIHW or HWIO" : "NHWC, NCHW or NC4HW4");
  }
  if (info.layout == Layout::kNc4hw4 && info.data_type == DataType::kBit) {
    return WrongField(".layout", "NC4HW4", "NHWC or NCHW for BIT data");
  }
  return absl::OkStatus();
}

absl::Status CheckShape(const TensorInfo& info, TensorRole role) {
  const bool model_input = role == TensorRole::kModelInput;
  for (int axis = 0; axis < std::ssize(info.shape); ++axis) {
    const bool may_vary =
        model_input &&
        (axis == 0 || (info.shape.size() == 4 && axis != ChannelAxis(info)));
    if (info.shape[axis] > 0 || (may_vary && info.shape[axis] == kAnySize)) {
      continue;
    }
    return WrongField(
        ".shape", Text(info.shape), "positive dimensions",
        model_input ? ", or -1 for the batch, height or width" : "");
  }
  if (role == TensorRole::kWeights) return absl::OkStatus();
  const auto [count, image] = DimensionsOf(info);
  QCONV_RETURN_IF_ERROR(
      CheckLimit(".shape: the batch", count, "max_image_count", kMaxBatch));
  QCONV_RETURN_IF_ERROR(CheckLimit(".shape: the channel count", image.channels,
                                   "max_channel_count", kMaxChannels));
  return CheckLimit(".shape: the height or width",
                    std::max(image.height, image.width), "image side",
                    kMaxImageSide);
}

absl::Status CheckQuantizationValues(const Quantization& quantization,
                                     DataType type, int64_t channels,
                                     int channel_axis) {
  const auto& [scales, zero_points, axis] = quantization;
  QCONV_RETURN_IF_ERROR(CheckPerChannelCount(".quantization.scales",
                                             std::ssize(scales), channels));
  QCONV_RETURN_IF_ERROR(CheckPerChannelCount(
      ".quantization.zero_points", std::ssize(zero_points), channels));
  if (quantization.per_channel() && axis && *axis != channel_axis) {
    return WrongField(".quantization.axis", *axis, channel_axis,
                      ", the channel axis");
  }
  const bool quantized = Is8Bit(type);
  for (size_t i = 0; i < scales.size(); ++i) {
    const float scale = scales[i];
    if (quantized ? std::isfinite(scale) && scale > 0 : scale == 1) continue;
    return WrongField(absl::StrCat(".quantization.scales[", i, "]"),
                      Text(scale),
                      quantized ? "a finite positive value" : "no scale",
                      " for ", Text(type));
  }
  const int lowest = quantized ? Lowest(type) : 0;
  const int highest = quantized ? Highest(type) : 0;
  for (size_t i = 0; i < zero_points.size(); ++i) {
    if (zero_points[i] >= lowest && zero_points[i] <= highest) continue;
    return WrongField(
        absl::StrCat(".quantization.zero_points[", i, "]"), zero_points[i],
        quantized ? absl::StrCat(lowest, " to ", highest) : "no zero point",
        " for ", Text(type));
  }
  return absl::OkStatus();
}

absl::Status CheckDescription(const TensorInfo& info, TensorRole role) {
  QCONV_RETURN_IF_ERROR(CheckLimit(".name: the length", std::ssize(info.name),
                                   "name bytes", kMaxNameBytes));
  if (info.data_type == DataType::kUnspecified) {
    return WrongField(".data_type", "unset", "a type");
  }
  if (info.shape.empty() || info.shape.size() > kMaxRank) {
    return WrongField(".shape", Text(info.shape), "1 to ", kMaxRank,
                      " dimensions");
  }
  QCONV_RETURN_IF_ERROR(CheckLayout(info, role));
  QCONV_RETURN_IF_ERROR(CheckShape(info, role));
  if (info.bit_order == BitOrder::kMsbFirst &&
      info.data_type != DataType::kBit) {
    return WrongField(".bit_order", Text(info.bit_order), "none for ",
                      Text(info.data_type));
  }
  const int axis = ChannelAxis(info);
  const int64_t channels = role == TensorRole::kWeights
                               ? info.shape[axis]
                               : DimensionsOf(info).image.channels;
  return CheckQuantizationValues(info.quantization, info.data_type, channels,
                                 axis);
}

}  // namespace

float Quantization::scale(int64_t channel) const {
  return scales.empty() ? 1 : scales[scales.size() > 1 ? channel : 0];
}

int32_t Quantization::zero_point(int64_t channel) const {
  if (zero_points.empty()) return 0;
  return zero_points[zero_points.size() > 1 ? channel : 0];
}

Dimensions DimensionsOf(const TensorInfo& info) {
  const std::vector<int64_t>& shape = info.shape;
  if (shape.size() == 4) {
    const Axes axes = AxesOf(info.layout);
    return {shape[axes.count],
            {shape[axes.height], shape[axes.width], shape[axes.channels]}};
  }
  Dimensions dimensions;
  if (!shape.empty()) dimensions.count = shape.front();
  if (shape.size() > 1) dimensions.image.channels = shape.back();
  for (size_t i = 1; i + 1 < shape.size(); ++i) {
    dimensions.image.width =
        SaturatingProduct({dimensions.image.width, shape[i]});
  }
  return dimensions;
}

std::vector<int64_t> ShapeOf(const Dimensions& dimensions, Layout layout) {
  const Axes axes = AxesOf(layout);
  std::vector<int64_t> shape(4);
  shape[axes.count] = dimensions.count;
  shape[axes.height] = dimensions.image.height;
  shape[axes.width] = dimensions.image.width;
  shape[axes.channels] = dimensions.image.channels;
  return shape;
}

std::vector<int64_t> ShapeLike(const TensorInfo& like,
                               const Dimensions& dimensions) {
  if (like.shape.size() == 4) return ShapeOf(dimensions, like.layout);
  std::vector<int64_t> shape = like.shape;
  shape.front() = dimensions.count;
  if (shape.size() == 3 && shape[1] == kAnySize)
    shape[1] = dimensions.image.width;
  return shape;
}

int ChannelAxis(const TensorInfo& info) {
  if (info.shape.size() != 4) return static_cast<int>(info.shape.size()) - 1;
  const Axes axes = AxesOf(info.layout);
  return IsWeightLayout(info.layout) ? axes.count : axes.channels;
}

int64_t ByteSize(const Dimensions& dimensions, DataType type, Layout layout) {
  const auto& [count, image] = dimensions;
  const int64_t channels =
      layout == Layout::kNc4hw4
          ? SaturatingProduct({CeilDiv(image.channels, 4), 4})
          : image.channels;
  const int64_t elements =
      SaturatingProduct({count, image.height, image.width, channels});
  if (type != DataType::kBit) {
    return SaturatingProduct({elements, ElementBytes(type)});
  }
  return elements == kSaturated ? kSaturated : CeilDiv(elements, 8);
}

int64_t ByteSize(const TensorInfo& info) {
  return ByteSize(DimensionsOf(info), info.data_type, info.layout);
}

absl::Status CheckTensorInfo(const TensorInfo& info, TensorRole role,
                             std::string_view field) {
  return WithPrefix(field, CheckDescription(info, role));
}

absl::Status CheckTensor(const TensorView& tensor, TensorRole role,
                         std::string_view field) {
  QCONV_RETURN_IF_ERROR(CheckTensorInfo(tensor.info, role, field));
  const int64_t expected = ByteSize(tensor.info);
  if (std::ssize(tensor.data) == expected) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      field, ".data has ", tensor.data.size(), " bytes; expected ",
      expected == kSaturated ? "at least " : "", expected, " for ",
      Text(tensor.info.data_type), " of shape ", Text(tensor.info.shape)));
}

absl::Status CheckQuantization(const Quantization& quantization, DataType type,
                               int64_t channels, int channel_axis,
                               std::string_view field) {
  return WithPrefix(field, CheckQuantizationValues(quantization, type, channels,
                                                   channel_axis));
}

}  // namespace qconv
