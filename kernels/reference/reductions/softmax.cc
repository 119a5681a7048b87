// Softmax, of reductions.h.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "kernels/layers/fixed_softmax.h"
#include "kernels/reference/elements.h"
#include "kernels/reference/output_stage.h"
#include "kernels/reference/reductions.h"

namespace qconv::reference {
namespace {

// e^x for x <= 0, to about 2e-7: 2^n * e^r, by a series that every device can
// repeat.
float Exp(float x) {
  if (x < -87) return 0;
  const float n = std::nearbyint(x * std::numbers::log2e_v<float>);
  const float r = x - n * 0.693359375F + n * 2.12194440e-4F;
  float series = 1;
  for (int term = 7; term > 0; --term)
    series = 1 + series * (r * (1 / static_cast<float>(term)));
  return std::ldexp(series, static_cast<int>(n));
}

// Each of these takes the elements' distances from the largest.

void RunOnFloats(const Softmax& layer, const std::vector<float>& distances,
                 uint8_t* output) {
  const bool undefined = std::ranges::any_of(
      distances, [](float distance) { return std::isnan(distance); });
  // In fixed point, so that the order does not matter.
  int64_t sum = 0;
  for (const float distance : distances) {
    if (undefined) break;
    sum += static_cast<int64_t>(Exp(-distance * layer.factor) * 0x1p40F);
  }
  for (int64_t c = 0; const float distance : distances) {
    const float value = undefined
                            ? std::numeric_limits<float>::quiet_NaN()
                            : Exp(-distance * layer.factor) *
                                  (1 / (static_cast<float>(sum) * 0x1p-40F));
    StoreFloat(layer.output_type, value, output, c++);
  }
}

void RunOnTable(const Softmax& layer, const std::vector<float>& distances,
                uint8_t* output) {
  float sum = 0;
  for (const float distance : distances)
    sum += layer.exponentials[static_cast<int>(distance)];
  for (const float distance : distances) {
    const float exponential = layer.exponentials[static_cast<int>(distance)];
    *output++ =
        RoundToByte(layer.method == Softmax::Method::kQuotient
                        ? exponential * layer.factor / sum
                        : std::round(exponential * (1 / (sum * layer.factor))),
                    layer.range);
  }
}

void RunInFixedPoint(const Softmax& layer, const std::vector<float>& distances,
                     uint8_t* output) {
  const std::vector<int32_t>& table = layer.fixed_exponentials;
  int64_t sum = 0;
  for (const float distance : distances)
    sum += FixedTerm(table[static_cast<int>(distance)]);
  const FixedReciprocal reciprocal = FixedReciprocal::Of(sum);
  for (const float distance : distances) {
    const int32_t steps = reciprocal.Times(table[static_cast<int>(distance)]);
    *output++ = RoundToByte(static_cast<float>(steps), layer.range);
  }
}

}  // namespace

void RunLayer(const Softmax& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const int64_t channels = geometry.input.channels;
  std::vector<float> values(channels);
  for (int64_t pixel = 0; pixel < geometry.input.pixels(); ++pixel) {
    for (int64_t c = 0; c < channels; ++c) {
      values[c] = LoadNumber(layer.input_type, inputs[0], pixel * channels + c);
    }
    const float largest = std::ranges::max(values);
    for (float& value : values) value = largest - value;
    uint8_t* const row =
        output + pixel * PixelBytes(layer.output_type, channels);
    if (layer.method == Softmax::Method::kFloat) {
      RunOnFloats(layer, values, row);
    } else if (layer.method == Softmax::Method::kFixedPoint) {
      RunInFixedPoint(layer, values, row);
    } else {
      RunOnTable(layer, values, row);
    }
  }
}

}  // namespace qconv::reference
