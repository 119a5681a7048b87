#include "engine/ops/window.h"

#include <algorithm>
#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/limits.h"

namespace qconv {
namespace {

// Returns the `count` values of a list, whose default is its `lowest` value.
absl::StatusOr<std::vector<int32_t>> WindowValues(
    const std::vector<int32_t>& values, size_t count, int32_t lowest,
    std::string_view field) {
  if (values.empty()) return std::vector<int32_t>(count, lowest);
  if (values.size() != count || std::ranges::min(values) < lowest) {
    return WrongField(field, Text(values), count, " values of at least ",
                      lowest);
  }
  QCONV_RETURN_IF_ERROR(CheckLimit(absl::StrCat(field, ": the largest value"),
                                   std::ranges::max(values), "max_window_value",
                                   kMaxWindowValue));
  return values;
}

}  // namespace

absl::StatusOr<ConvShape> CheckWindow(const WindowSpec& window,
                                      const ImageShape& kernel) {
  QCONV_ASSIGN_OR_RETURN(const auto strides,
                         WindowValues(window.strides, 2, 1, ".window.strides"));
  QCONV_ASSIGN_OR_RETURN(
      const auto dilations,
      WindowValues(window.dilations, 2, 1, ".window.dilations"));
  QCONV_ASSIGN_OR_RETURN(const auto pads,
                         WindowValues(window.pads, 4, 0, ".window.pads"));
  if (window.auto_pad != AutoPad::kUnspecified && std::ranges::max(pads) > 0) {
    return WrongField(".window.pads", Text(pads), "none with auto_pad ",
                      Text(window.auto_pad));
  }
  QCONV_RETURN_IF_ERROR(CheckLimit(".weights.shape: the kernel's longer side",
                                   std::max(kernel.height, kernel.width),
                                   "max_window_value", kMaxWindowValue));
  return ConvShape{.y = {static_cast<int>(kernel.height), strides[0],
                         dilations[0], pads[0], pads[2]},
                   .x = {static_cast<int>(kernel.width), strides[1],
                         dilations[1], pads[1], pads[3]},
                   .auto_pad = window.auto_pad};
}

namespace {

absl::StatusOr<ConvShape> CheckShape(int64_t input_channels,
                                     const TensorView& weights,
                                     const WindowSpec& window, int32_t groups) {
  QCONV_RETURN_IF_ERROR(CheckTensor(weights, TensorRole::kWeights, ".weights"));
  const TensorInfo& info = weights.info;
  if (info.shape.size() != 4) {
    return WrongField(".weights.shape", Text(info.shape), "4 dimensions");
  }
  const auto [output_channels, kernel] = DimensionsOf(info);
  QCONV_RETURN_IF_ERROR(CheckLimit(".weights.shape: the output channel count",
                                   output_channels, "max_channel_count",
                                   kMaxChannels));
  QCONV_ASSIGN_OR_RETURN(ConvShape shape, CheckWindow(window, kernel));

  shape.groups = std::max(groups, 1);
  if (groups < 0 || input_channels % shape.groups != 0 ||
      output_channels % shape.groups != 0) {
    return WrongField(".groups", groups, "a positive divisor of the ",
                      input_channels, " input and ", output_channels,
                      " output channels");
  }
  shape.group_inputs = static_cast<int>(input_channels / shape.groups);
  shape.group_outputs = static_cast<int>(output_channels / shape.groups);
  if (kernel.channels != shape.group_inputs) {
    return WrongField(".weights.shape",
                      absl::StrCat(Text(info.layout), " ", Text(info.shape)),
                      "I = ", shape.group_inputs, ", as the input has ",
                      input_channels, " channels and groups is ", shape.groups);
  }
  return shape;
}

struct AxisGeometry {
  int64_t output = kAnySize;
  int pad_before = 0;
};

absl::StatusOr<AxisGeometry> Slide(const WindowAxis& axis, AutoPad auto_pad,
                                   int64_t input, std::string_view side) {
  if (input == kAnySize) return AxisGeometry{};
  int64_t before = axis.pad_before;
  int64_t padding = before + axis.pad_after;
  if (auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower) {
    const int64_t last_start = (CeilDiv(input, axis.stride) - 1) * axis.stride;
    padding = std::max<int64_t>(0, last_start + axis.span() - input);
    before =
        auto_pad == AutoPad::kSameUpper ? padding / 2 : CeilDiv(padding, 2);
  }
  const int64_t padded = input + padding;
  if (axis.span() > padded) {
    return WrongField(absl::StrCat("the dilated kernel's ", side), axis.span(),
                      "at most the padded input's, ", padded);
  }
  QCONV_RETURN_IF_ERROR(CheckLimit("the padded input's height or width", padded,
                                   "image side", kMaxImageSide));
  return AxisGeometry{(padded - axis.span()) / axis.stride + 1,
                      static_cast<int>(before)};
}

}  // namespace

absl::StatusOr<ConvShape> CheckConvShape(const TensorInfo& input,
                                         const TensorView& weights,
                                         const WindowSpec& window,
                                         int32_t groups,
                                         std::string_view field) {
  if (input.shape.size() != 4) {
    return absl::InvalidArgumentError(
        absl::StrCat("input.shape has ", input.shape.size(),
                     " dimensions; expected 4 for ", field));
  }
  absl::StatusOr<ConvShape> shape =
      CheckShape(DimensionsOf(input).image.channels, weights, window, groups);
  if (!shape.ok()) return WithPrefix(field, shape.status());
  return shape;
}

absl::StatusOr<Geometry> ConvGeometry(const ConvShape& shape,
                                      const ImageShape& input) {
  QCONV_ASSIGN_OR_RETURN(const AxisGeometry y, Slide(shape.y, shape.auto_pad,
                                                     input.height, "height"));
  QCONV_ASSIGN_OR_RETURN(const AxisGeometry x,
                         Slide(shape.x, shape.auto_pad, input.width, "width"));
  return Geometry{.input = input,
                  .output = {y.output, x.output, shape.output_channels()},
                  .pad_top = y.pad_before,
                  .pad_left = x.pad_before};
}

int64_t DenseWork(const ConvShape& shape, const Geometry& geometry,
                  int64_t tap_cost) {
  return SaturatingProduct(
      {geometry.output.pixels(), shape.taps(), shape.groups,
       RoundUp(shape.group_outputs, kVectorChannels), tap_cost});
}

int64_t ConvWork(const ConvShape& shape, const Geometry& geometry,
                 int64_t tap_cost) {
  if (!shape.one_channel_per_group())
    return DenseWork(shape, geometry, tap_cost);
  return SaturatingProduct({geometry.output.pixels(), shape.taps(),
                            RoundUp(shape.groups, kVectorChannels)});
}

}  // namespace qconv
