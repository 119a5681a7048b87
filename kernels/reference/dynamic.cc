#include "kernels/reference/dynamic.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/reference/elements.h"
#include "kernels/reference/output_stage.h"

namespace qconv::reference {
namespace {

using Rule = DynamicQuantization;

struct Range {
  float low = 0;
  float high = 0;
};

Range RangeOf(const uint8_t* floats, int64_t first, int64_t end) {
  Range range;
  for (int64_t i = first; i < end; ++i) {
    const auto value = Load<float>(floats, i);
    if (value < range.low) range.low = value;
    if (value > range.high) range.high = value;
  }
  return range;
}

// The scale and the zero point may be of no use, if the range is empty.
ChosenScale ByRule(Rule rule, float low, float high) {
  if (rule == Rule::kOnnxRuntime) {
    const float scale = (high - low) / 255;
    return {scale, 1 / scale, std::nearbyint(std::min(0 - low / scale, 255.F)),
            0};
  }
  if (rule == Rule::kLiteRtSymmetric) {
    const float reach = std::max(high, -low);
    return {reach / 127, 127 / reach, 128, 0};
  }
  const double step = double{high - low} / 255;
  const double below = -low / step;
  const double above = high / step;
  const double zero = 128 + below < 127 + above ? below - 128 : 127 - above;
  const auto scale = static_cast<float>(step);
  return {scale, 1 / scale, static_cast<float>(std::round(zero) + 128), 0};
}

ChosenScale ScaleAt(const Geometry& geometry, const uint8_t* scales,
                    int64_t pixel) {
  return Load<ChosenScale>(scales, pixel % geometry.other_inputs[0].pixels());
}

uint8_t CodeOf(Rule rule, const ChosenScale& chosen, float value) {
  const float steps = rule == Rule::kOnnxRuntime
                          ? value / chosen.scale
                          : std::round(value * chosen.inverse);
  return RoundToByte(steps, {static_cast<int>(chosen.zero_point),
                             rule == Rule::kLiteRtSymmetric ? 1 : 0, 255});
}

}  // namespace

void RunLayer(const Extremes& /*layer*/, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const int64_t elements = geometry.input.elements();
  const int64_t each = Extremes::PartElements(elements);
  for (int64_t first = 0; first < elements; first += each) {
    Store(RangeOf(inputs[0], first, std::min(first + each, elements)), output,
          first / each);
  }
}

void RunLayer(const ChooseScale& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  using Limits = std::numeric_limits<float>;
  const int64_t each = geometry.input.elements() / geometry.output.pixels();
  for (int64_t pixel = 0; pixel < geometry.output.pixels(); ++pixel) {
    const auto [low, high] =
        RangeOf(inputs[0], pixel * each, (pixel + 1) * each);
    ChosenScale chosen = ByRule(layer.rule, std::max(low, Limits::lowest()),
                                std::min(high, Limits::max()));
    if (chosen.scale < Limits::min())
      chosen = {1, 1, layer.rule == Rule::kOnnxRuntime ? 0.F : 128.F, 0};
    Store(chosen, output, pixel);
  }
}

void RunLayer(const QuantizeByScale& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const ImageShape& in = geometry.input;
  const ImageShape& out = geometry.output;
  for (int64_t to = 0; to < out.elements(); ++to) {
    const int64_t pixel = to / out.channels;
    const int64_t y = pixel / out.width - geometry.pad_top;
    const int64_t x = pixel % out.width - geometry.pad_left;
    const bool inside = y >= 0 && y < in.height && x >= 0 && x < in.width;
    const int64_t from = (y * in.width + x) * in.channels + to % out.channels;
    output[to] = CodeOf(layer.rule, ScaleAt(geometry, inputs[1], pixel),
                        inside ? Load<float>(inputs[0], from) : 0);
  }
}

void RunLayer(const ScaleSums& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  for (int64_t i = 0; i < geometry.output.elements(); ++i) {
    const int64_t c = i % geometry.output.channels;
    const ChosenScale chosen =
        ScaleAt(geometry, inputs[1], i / geometry.output.channels);
    const auto sum = static_cast<float>(static_cast<int32_t>(
        Load<int32_t>(inputs[0], i) -
        static_cast<int64_t>(chosen.zero_point) * layer.weight_sums[c]));
    const float scale = layer.weight_scales[c];
    const float value = layer.chained ? sum * scale * chosen.scale
                                      : sum * (scale * chosen.scale);
    StoreResult(DataType::kFloat32,
                Activate(layer.activation, value + layer.bias[c]), output, i);
  }
}

}  // namespace qconv::reference
