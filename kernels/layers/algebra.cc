#include "kernels/layers/algebra.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <ranges>
#include <span>

namespace qconv {
namespace {

std::span<const int8_t> WeightsOf(const Int8Conv& layer, int channel) {
  const int64_t depth = layer.shape.depth();
  return std::span(layer.weights).subspan(channel * depth, depth);
}

}  // namespace

bool CenteredWeightsFitBytes(const Int8Conv& layer) {
  for (int channel = 0; channel < layer.shape.output_channels(); ++channel) {
    const int zero_point = layer.weight_zero_points[channel];
    if (zero_point == 0) continue;
    const auto [low, high] = std::ranges::minmax(WeightsOf(layer, channel));
    if (low - zero_point < INT8_MIN || high - zero_point > INT8_MAX)
      return false;
  }
  return true;
}

int64_t TapSum(const Int8Conv& layer, int channel, int64_t tap) {
  const int64_t inputs = layer.shape.group_inputs;
  const auto weights = WeightsOf(layer, channel).subspan(tap * inputs, inputs);
  return std::accumulate(weights.begin(), weights.end(),
                         -inputs * layer.weight_zero_points[channel]);
}

int64_t LargestSum(const Int8Conv& layer, int channel) {
  int64_t weight = 0;
  for (const int8_t value : WeightsOf(layer, channel)) {
    weight += std::abs(value - layer.weight_zero_points[channel]);
  }
  return weight * 255 + std::abs(int64_t{layer.bias.per_channel[channel]});
}

bool ValuesAreBelow(const BinaryConv& layer, double bound) {
  const auto depth = static_cast<double>(layer.shape.depth());
  return std::ranges::equal(
      layer.scales, layer.offsets, [&](double scale, double offset) {
        return depth * std::abs(scale) + std::abs(offset) < bound;
      });
}

uint32_t InputMask(const BinaryConv& layer, int word) {
  return ~0U >> std::max(32 * (word + 1) - layer.shape.group_inputs, 0);
}

uint32_t OrientedWeights(const BinaryConv& layer, int channel, int64_t tap,
                         int word) {
  const uint32_t bits = layer.weights[(channel * layer.shape.taps() + tap) *
                                          layer.words_per_tap() +
                                      word];
  const bool inverts =
      layer.output_type == DataType::kBit && layer.scales[channel] < 0;
  return inverts ? bits ^ InputMask(layer, word) : bits;
}

int64_t TapSum(const BinaryConv& layer, int channel, int64_t tap) {
  int64_t sum = -layer.shape.group_inputs;
  for (int word = 0; word < layer.words_per_tap(); ++word) {
    sum += 2 * std::popcount(OrientedWeights(layer, channel, tap, word));
  }
  return sum;
}

// Each float operation is monotonic, so searching with those very operations
// gives the same bits as doing them.
int64_t SignThreshold(const BinaryConv& layer, int channel) {
  const int64_t depth = layer.shape.depth();
  const auto dots = std::views::iota(-depth, depth + 1);
  return *std::ranges::partition_point(dots, [&](int64_t dot) {
    const float value =
        static_cast<float>(dot) * std::abs(layer.scales[channel]) +
        layer.offsets[channel];
    return layer.zero_is_positive ? value < 0 : value <= 0;
  });
}

}  // namespace qconv
