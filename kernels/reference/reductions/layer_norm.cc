#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"
#include "kernels/reference/elements.h"
#include "kernels/reference/output_stage.h"
#include "kernels/reference/reductions.h"

namespace qconv::reference {
namespace {

// Folds `values` with `add(sum, value)`. Whole groups go to the partial sums,
// whose upper half is added to the lower until one is left. That takes the
// rest.
template <typename Sum, typename Add>
Sum Total(const std::vector<float>& values, Add add) {
  constexpr size_t kCount = LayerNorm::kPartialSums;
  std::array<Sum, kCount> sums = {};
  const size_t grouped = values.size() / kCount * kCount;
  for (size_t i = 0; i < grouped; ++i)
    sums[i % kCount] = add(sums[i % kCount], values[i]);
  for (size_t half = kCount / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) sums[i] += sums[i + half];
  }
  for (size_t i = grouped; i < values.size(); ++i)
    sums[0] = add(sums[0], values[i]);
  return sums[0];
}

}  // namespace

void RunLayer(const LayerNorm& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const int64_t channels = geometry.input.channels;
  std::vector<float> values(channels);
  for (int64_t first = 0; first < geometry.input.elements();
       first += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      values[c] = (LoadNumber(layer.input_type, inputs[0], first + c) -
                   static_cast<float>(layer.input_zero_point)) *
                  layer.input_scale;
    }
    const auto mean = static_cast<float>(
        Total<double>(values, [](double sum, float x) { return sum + x; }) /
        static_cast<double>(channels));
    for (float& value : values) value -= mean;
    const float variance =
        Total<float>(values,
                     [](float sum, float x) { return std::fma(x, x, sum); }) /
        static_cast<float>(channels);
    const float factor = 1 / std::sqrt(variance + layer.epsilon);
    for (int64_t c = 0; c < channels; ++c) {
      const float result =
          std::fma(values[c] * factor, layer.scales[c], layer.offsets[c]);
      if (Is8Bit(layer.output_type)) {
        output[first + c] =
            RoundToByte(result / layer.output_scale, layer.range);
      } else {
        StoreResult(layer.output_type, result, output, first + c);
      }
    }
  }
}

}  // namespace qconv::reference
