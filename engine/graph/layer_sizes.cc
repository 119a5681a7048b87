#include "engine/graph/layer_sizes.h"

#include <string>
#include <variant>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/graph/elementwise/sizes.h"
#include "engine/graph/errors.h"
#include "engine/graph/movement/sizes.h"
#include "engine/graph/reductions/sizes.h"
#include "engine/graph/tensor.h"
#include "engine/graph/window.h"

namespace qconv {
namespace {

std::string SizeText(const ImageShape& image) {
  return absl::StrCat(image.height, " x ", image.width);
}

template <typename Kind>
concept Convolution = requires(const Kind& layer) { layer.weights; };

template <typename Kind>
concept Biased = requires(const Kind& layer) { layer.bias; };

// Every other layer maps each element to one.
template <typename Kind>
absl::StatusOr<Geometry> UnaryGeometry(const Kind& /*layer*/,
                                       const ImageShape& input) {
  return Geometry{.input = input, .output = input};
}

template <Convolution Kind>
absl::StatusOr<Geometry> UnaryGeometry(const Kind& conv,
                                       const ImageShape& input) {
  return ConvGeometry(conv.shape, input);
}

absl::StatusOr<Geometry> UnaryGeometry(const WideSums& sums,
                                       const ImageShape& input) {
  return Geometry{
      .input = input,
      .output = {input.height, input.width, input.channels / sums.parts}};
}

template <Biased Kind>
absl::StatusOr<Geometry> GeometryOf(const Kind& layer,
                                    std::span<const ImageShape> inputs) {
  QCONV_ASSIGN_OR_RETURN(Geometry geometry, UnaryGeometry(layer, inputs[0]));
  const auto fits = [](int64_t output, int64_t bias) {
    return output == kAnySize || output == bias;
  };
  const ImageShape& bias = layer.bias.full_shape;
  if (!layer.bias.full.empty() && !(fits(geometry.output.height, bias.height) &&
                                    fits(geometry.output.width, bias.width))) {
    return WrongField("conv.bias.shape: height x width", SizeText(bias),
                      "the output's, ", SizeText(geometry.output));
  }
  return geometry;
}

// A kernel pays for whole vectors of this many channels.
constexpr int64_t kLanes = 16;

// Of a kernel that keeps groups apart, where one output costs `tap_cost` a tap.
int64_t DenseWork(const ConvShape& shape, const Geometry& geometry,
                  int64_t tap_cost) {
  return SaturatingProduct({geometry.output.pixels(), shape.taps(),
                            shape.groups, RoundUp(shape.group_outputs, kLanes),
                            tap_cost});
}

// The same, but groups of one channel share vectors.
int64_t ConvWork(const ConvShape& shape, const Geometry& geometry,
                 int64_t tap_cost) {
  if (!shape.one_channel_per_group())
    return DenseWork(shape, geometry, tap_cost);
  return SaturatingProduct(
      {geometry.output.pixels(), shape.taps(), RoundUp(shape.groups, kLanes)});
}

}  // namespace

absl::StatusOr<Geometry> LayerGeometry(const Layer& layer,
                                       std::span<const ImageShape> inputs) {
  absl::StatusOr<Geometry> geometry = std::visit(
      [&](const auto& kind) {
        if constexpr (requires { GeometryOf(kind, inputs); }) {
          return GeometryOf(kind, inputs);
        } else {
          return UnaryGeometry(kind, inputs.front());
        }
      },
      layer);
  if (geometry.ok())
    geometry->other_inputs.assign(inputs.begin() + 1, inputs.end());
  return geometry;
}

absl::Status ConstrainBatch(const Layer& layer, int64_t& batch) {
  const int64_t images = std::visit(
      absl::Overload{
          [](const Biased auto& conv) { return conv.bias.full_images; },
          [](const auto& /*other*/) { return int64_t{0}; },
      },
      layer);
  if (images <= 1) return absl::OkStatus();
  if (batch == kAnySize) batch = images;
  if (batch == images) return absl::OkStatus();
  return WrongField("conv.bias.shape: the batch", images, "1 or the input's, ",
                    batch);
}

int64_t MultiplyAdds(const Layer& layer, const Geometry& geometry) {
  const int64_t elements =
      SaturatingProduct({geometry.output.pixels(), geometry.output.channels});
  return std::visit(
      absl::Overload{
          [&](const Int8Conv& conv) {
            // A lane sums four products at a time.
            return ConvWork(conv.shape, geometry,
                            RoundUp(conv.shape.group_inputs, 4));
          },
          [&](const FloatConv& conv) {
            return ConvWork(conv.shape, geometry, conv.shape.group_inputs);
          },
          [&](const BinaryConv& conv) {
            // A byte of signs costs about what a byte of integers does.
            return DenseWork(conv.shape, geometry, conv.words_per_tap() * 4);
          },
          [&](const WideSums& /*sums*/) { return elements; },
          [&](const Quantize& /*quantize*/) { return elements; },
          [&](const Dequantize& /*dequantize*/) { return elements; },
          [](const Binarize& /*binarize*/) { return int64_t{0}; },
          [](const Relayout& /*relayout*/) { return int64_t{0}; },
          [&](const auto& other) { return WorkOf(other, geometry); },
      },
      layer);
}

}  // namespace qconv
