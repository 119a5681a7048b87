#include "engine/ops/reductions/pooling.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/reductions/reducer.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/limits.h"
#include "kernels/layers/conv.h"

namespace qconv {
namespace {

using Method = Reducer::Method;

template <typename Spec>
absl::StatusOr<Pooling> CheckPooling(std::string_view layer, const Spec& spec,
                                     const OutputSpec& output,
                                     const TensorInfo& input,
                                     CheckedLayer& checked) {
  if (input.shape.size() != 4) {
    return WrongField("input.shape", Text(input.shape), "4 dimensions for ",
                      layer);
  }
  const std::vector<int32_t>& kernel = spec.kernel;
  const std::string field = absl::StrCat(layer, ".kernel");
  if (kernel.size() != 2 || std::ranges::min(kernel) < 1) {
    return WrongField(field, Text(kernel), "2 values of at least 1");
  }
  QCONV_RETURN_IF_ERROR(CheckLimit(field + ": the largest value",
                                   std::ranges::max(kernel), "max_window_value",
                                   kMaxWindowValue));
  const absl::StatusOr<ConvShape> window =
      CheckWindow(spec.window, {kernel[0], kernel[1]});
  if (!window.ok()) return WithPrefix(layer, window.status());
  QCONV_ASSIGN_OR_RETURN(
      const Reducer reducer,
      CheckReducer(layer, input, output, spec.activation, checked));
  return Pooling{.y = window->y,
                 .x = window->x,
                 .auto_pad = window->auto_pad,
                 .ceil_mode = spec.ceil_mode,
                 .reducer = reducer};
}

// Drops a last window that overhangs the padding and starts past the image.
int64_t WithoutEmptyOverhang(const WindowAxis& axis, int64_t input,
                             int64_t output) {
  if (input == kAnySize) return output;
  const int64_t start = (output - 1) * axis.stride - axis.pad_before;
  const bool overhangs = start + axis.span() > input + axis.pad_after;
  return overhangs && start >= input ? output - 1 : output;
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const MaxPoolSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  CheckedLayer checked;
  QCONV_ASSIGN_OR_RETURN(checked.layer,
                         CheckPooling("max_pool", spec, {}, input, checked));
  return checked;
}

absl::StatusOr<CheckedLayer> Check(const AveragePoolSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  CheckedLayer checked;
  QCONV_ASSIGN_OR_RETURN(
      Pooling pooling,
      CheckPooling("average_pool", spec, spec.output, input, checked));
  Reducer& reducer = pooling.reducer;
  if (spec.count_padding) pooling.counted = Pooling::Counted::kOnPaddedImage;
  if (IsFloat(reducer.type)) {
    reducer.method = Method::kFloat;
  } else if (IsOnnxRuntime(spec.arithmetic)) {
    reducer.method = Method::kDequantizedAffine;
    if (spec.count_padding) pooling.counted = Pooling::Counted::kAll;
  } else {
    reducer.method = Method::kQuotient;
    if (reducer.input_scale != reducer.output_scale ||
        reducer.input_zero_point != reducer.range.zero_point) {
      checked.warnings.push_back(
          absl::StrCat("average_pool.output.quantization differs from the "
                       "input's, but arithmetic ",
                       Text(spec.arithmetic), " does not rescale an average"));
    }
  }
  checked.layer = pooling;
  return checked;
}

absl::StatusOr<Geometry> GeometryOf(const Pooling& layer, InputShapes inputs) {
  const ImageShape& input = inputs.front();
  ConvShape shape = {.y = layer.y, .x = layer.x, .auto_pad = layer.auto_pad};
  QCONV_RETURN_IF_ERROR(CheckAveraged(
      layer.reducer, shape.taps(), "average_pool.kernel: the number of taps"));
  const bool rounds_up = layer.ceil_mode &&
                         layer.auto_pad != AutoPad::kSameUpper &&
                         layer.auto_pad != AutoPad::kSameLower;
  if (rounds_up) {
    shape.y.pad_after += shape.y.stride - 1;
    shape.x.pad_after += shape.x.stride - 1;
  }
  QCONV_ASSIGN_OR_RETURN(Geometry geometry, ConvGeometry(shape, input));
  ImageShape& output = geometry.output;
  output.channels = input.channels;
  if (rounds_up) {
    output.height = WithoutEmptyOverhang(layer.y, input.height, output.height);
    output.width = WithoutEmptyOverhang(layer.x, input.width, output.width);
  }
  return geometry;
}

int64_t WorkOf(const Pooling& layer, const Geometry& geometry) {
  return SaturatingProduct(
      {geometry.output.pixels(), layer.y.taps, layer.x.taps,
       RoundUp(geometry.output.channels, kVectorChannels)});
}

}  // namespace qconv
