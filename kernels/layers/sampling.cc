#include "kernels/layers/sampling.h"

#include <algorithm>
#include <cmath>

namespace qconv {
namespace {

using Rule = Blending::Rule;

struct Side {
  int64_t inputs;
  int64_t outputs;
  // ONNX Runtime's factor from the one to the other.
  float scale;
};

std::array<Side, 2> SidesOf(const ResizeGrid& grid, const Geometry& geometry) {
  const auto side = [&](int64_t ImageShape::* axis, float scale) -> Side {
    const int64_t inputs = geometry.input.*axis;
    const int64_t outputs = geometry.output.*axis;
    // ONNX Runtime copies an image that keeps its size, whatever the scales.
    if (scale == 0 || geometry.input == geometry.output) {
      scale = static_cast<float>(outputs) / static_cast<float>(inputs);
    }
    return {inputs, outputs, scale};
  };
  return {side(&ImageShape::height, grid.y.scale),
          side(&ImageShape::width, grid.x.scale)};
}

// 1 if the ratio of the sizes is taken between the outermost pixels' centres.
int Corners(Coordinates coordinates, const Side& side) {
  return coordinates == Coordinates::kAlignCorners && side.outputs > 1 ? 1 : 0;
}

Positions PositionsOf(const ResizeGrid& grid, const Side& side) {
  const int corners = Corners(grid.coordinates, side);
  const bool centred =
      grid.coordinates == Coordinates::kHalfPixel ||
      (grid.coordinates == Coordinates::kPytorchHalfPixel && side.outputs > 1);
  const float half = centred ? 0.5F : 0;
  Positions positions = {.inputs = side.inputs, .offset = half, .shift = half};
  if (grid.arithmetic != Arithmetic::kOnnxRuntime) {
    positions.multiplier = static_cast<float>(side.inputs - corners) /
                           static_cast<float>(side.outputs - corners);
  } else if (side.scale == 1) {
    return {.inputs = side.inputs};
  } else if (corners == 1) {
    positions.multiplier = static_cast<float>(side.inputs) - 1;
    positions.divisor = static_cast<float>(side.outputs) - 1;
  } else {
    positions.divisor = side.scale;
  }
  return positions;
}

Sampling SamplingOf(const Resize& layer, const Side& side) {
  const ResizeGrid& grid = layer.grid;
  Sampling sampling = {.positions = PositionsOf(grid, side)};
  if (grid.arithmetic == Arithmetic::kOnnxRuntime) {
    if (side.scale == 1) sampling.fixed_step = 1 << 16;
    // A fraction within 1e-6 of a half counts as a tie.
    if (layer.nearest == Nearest::kTiesDown)
      sampling.threshold = 0.5F + 0x10p-24F;
    if (layer.nearest == Nearest::kTiesUp)
      sampling.threshold = 0.5F - 0x22p-25F;
    if (layer.nearest == Nearest::kCeil) sampling.threshold = 0;
  } else if (grid.coordinates == Coordinates::kAlignCorners) {
    sampling.threshold = 0.5F - 0x1p-25F;
  } else if (grid.coordinates == Coordinates::kHalfPixel) {
    sampling.positions.shift = 0;
  } else if (grid.arithmetic == Arithmetic::kXnnpack && Is8Bit(layer.type) &&
             side.inputs < 1 << 15) {
    sampling.fixed_step = (side.inputs << 16) / side.outputs + 1;
  }
  return sampling;
}

Blending BlendingOf(const BilinearResize& layer, const Side& side) {
  const int corners = Corners(layer.grid.coordinates, side);
  const int64_t steps = side.outputs - corners;
  Blending blending = {
      .rule = Blending::RuleOf(layer),
      .positions = PositionsOf(layer.grid, side),
      .fixed_step = (((side.inputs - corners) << 10) + steps / 2) / steps};
  if (layer.grid.arithmetic == Arithmetic::kXnnpack) {
    // XNNPACK folds both half pixels into one term.
    Positions& positions = blending.positions;
    positions.shift -= positions.offset * positions.multiplier;
    positions.offset = 0;
  }
  return blending;
}

}  // namespace

int64_t Sampling::InputOf(int64_t output) const {
  int64_t input = output * fixed_step >> 16;
  if (fixed_step == 0) {
    const float position = positions.Of(output);
    // Only a position above -1 is ever negative, and it takes input 0.
    if (position < 0) return 0;
    input = static_cast<int64_t>(position);
    if (position - static_cast<float>(input) > threshold) ++input;
  }
  return std::min(input, positions.inputs - 1);
}

std::array<Sampling, 2> SamplingsOf(const Resize& layer,
                                    const Geometry& geometry) {
  const auto [y, x] = SidesOf(layer.grid, geometry);
  return {SamplingOf(layer, y), SamplingOf(layer, x)};
}

Rule Blending::RuleOf(const BilinearResize& layer) {
  const bool fixed = layer.method == BilinearResize::Method::kFixedPoint;
  if (layer.grid.arithmetic == Arithmetic::kOnnxRuntime) {
    return fixed ? Rule::kOnnxFixed : Rule::kOnnx;
  }
  if (layer.grid.arithmetic == Arithmetic::kXnnpack) {
    return fixed ? Rule::kXnnpackFixed : Rule::kXnnpack;
  }
  return fixed ? Rule::kTfliteFixed : Rule::kTflite;
}

Neighbours Blending::NeighboursOf(int64_t output) const {
  constexpr float kWhole = 1 << kBlendBits;
  const auto last = static_cast<int32_t>(positions.inputs - 1);
  if (rule == Rule::kTfliteFixed) {
    const int64_t start = positions.offset == 0 ? 0 : fixed_step / 2 - 512;
    const int64_t position = std::max<int64_t>(start + output * fixed_step, 0);
    const auto low =
        static_cast<int32_t>(std::min<int64_t>(position >> 10, last));
    const auto weight = static_cast<float>(position % 1024 * 2);
    return {low, std::min(low + 1, last), kWhole - weight, weight};
  }
  float position = positions.Of(output);
  if (rule != Rule::kTflite) {
    position = std::clamp(position, 0.F, static_cast<float>(last));
  }
  const int32_t low = std::min(static_cast<int32_t>(position), last);
  const int32_t high = std::min(low + 1, last);
  const float fraction = position - static_cast<float>(low);
  if (rule == Rule::kOnnx) {
    if (low == high) return {low, high, 0.5F, 0.5F};
    return {low, high, static_cast<float>(high) - position, fraction};
  }
  if (rule == Rule::kTflite || rule == Rule::kXnnpack) {
    const bool on_pixel = rule == Rule::kTflite && fraction <= 0;
    return {low, on_pixel ? low : high, 1 - fraction, fraction};
  }
  const float weight = rule == Rule::kOnnxFixed
                           ? 2 * std::floor(fraction * 1024)
                           : std::rint(fraction * kWhole);
  return {low, high, kWhole - weight, weight};
}

std::array<Blending, 2> BlendingsOf(const BilinearResize& layer,
                                    const Geometry& geometry) {
  const auto [y, x] = SidesOf(layer.grid, geometry);
  return {BlendingOf(layer, y), BlendingOf(layer, x)};
}

BlendRounding RoundingOf(const BilinearResize& layer) {
  constexpr int32_t kHalf = 1 << (2 * kBlendBits - 1);
  const Rule rule = Blending::RuleOf(layer);
  if (rule == Rule::kOnnxFixed) return {0, 2 * kHalf - 1};
  return {kHalf, rule == Rule::kTfliteFixed ? kHalf - 1 : kHalf};
}

}  // namespace qconv
