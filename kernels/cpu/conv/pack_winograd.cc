#include "kernels/cpu/conv/pack_winograd.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/algebra.h"

namespace qconv::cpu {
namespace {

constexpr int kG2[][3] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
constexpr int kG4[][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                          {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};

// With 4x4 outputs a term is up to 144 weights, and inputs are at most 128 in
// magnitude.
bool FitsWideSquares(const Int8Conv& layer, int channel) {
  const int64_t depth = layer.shape.depth();
  const int zero_point = layer.weight_zero_points[channel];
  int largest = 0;
  int64_t total = 0;
  for (const int8_t weight :
       std::span(layer.weights.data() + channel * depth, depth)) {
    largest = std::max(largest, std::abs(weight - zero_point));
    total += std::abs(weight - zero_point);
  }
  return 144 * largest <= INT16_MAX && 128 * total < 1 << 25;
}

}  // namespace

bool SuitsWinograd(const Int8Conv& layer, const Microkernel& kernel) {
  const auto suits = [](const WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const ConvShape& shape = layer.shape;
  if (kernel.multiply == nullptr || !suits(shape.y) || !suits(shape.x) ||
      shape.groups != 1 || shape.group_inputs < 2 * kernel.lanes ||
      shape.group_outputs <= kernel.lanes)
    return false;
  for (int channel = 0; channel < shape.output_channels(); ++channel) {
    if (kernel.square_side == 2 ? LargestSum(layer, channel) >= 1 << 29
                                : !FitsWideSquares(layer, channel))
      return false;
  }
  return true;
}

std::vector<int16_t> WinogradWeights(const Int8Conv& layer,
                                     const Microkernel& kernel) {
  const auto* const g = kernel.square_side == 2 ? kG2 : kG4;
  const int side = kernel.square_side + 2;
  const int64_t inputs = layer.shape.group_inputs;
  std::vector<int16_t> terms(layer.weights.size() / 9 * side * side);
  int16_t* term = terms.data();
  for (int channel = 0; channel < layer.shape.output_channels(); ++channel) {
    const int zero_point = layer.weight_zero_points[channel];
    for (int t = 0; t < side * side; ++t, term += inputs) {
      for (int tap = 0; tap < 9; ++tap) {
        const int factor = g[t % side][tap / 3] * g[t / side][tap % 3];
        const int8_t* const weights =
            &layer.weights[(channel * int64_t{9} + tap) * inputs];
        for (int64_t i = 0; factor != 0 && i < inputs; ++i) {
          term[i] = static_cast<int16_t>(term[i] +
                                         factor * (weights[i] - zero_point));
        }
      }
    }
  }
  return terms;
}

double CostOf3x3(const PackedConv& conv, const Geometry& geometry,
                 int64_t images, int threads) {
  const ImageShape& output = geometry.output;
  const int64_t side = conv.kernel.square_side;
  const double per_word = conv.kernel.elements_per_word;
  if (side == 0) {
    // Taps in the padding are skipped.
    const auto taps = [](int64_t inputs, int64_t outputs) {
      return 3 * outputs - std::clamp<int64_t>(outputs + 2 - inputs, 0, 2);
    };
    return static_cast<double>(taps(geometry.input.height, output.height) *
                               taps(geometry.input.width, output.width) *
                               images) /
           per_word / threads;
  }
  // Fitted on Zen 5. Weights beyond the level 2 cache take one thread as long
  // to fetch as so many squares to multiply, and the two overlap. The other
  // costs are for each term of a square.
  constexpr double kStreamedSquares = 16;
  constexpr double kInputCost = 0.28;
  constexpr double kOutputCost = 9;

  const int64_t blocks = std::ssize(conv.blocks);
  const int64_t rows = CeilDiv(output.height, side);
  const int64_t row_parts = std::min(CeilDiv(threads, images * blocks), rows);
  const int64_t block_parts = std::min(CeilDiv(threads, images), blocks);
  const auto squares = static_cast<double>(CeilDiv(rows, row_parts) *
                                           CeilDiv(output.width, side));
  // Threads share the memory's bandwidth.
  const double streamed =
      conv.weight_bytes > kCachedWinogradBytes * block_parts
          ? kStreamedSquares * conv.kernel.cost_factor * std::sqrt(threads)
          : 0;
  const double share = static_cast<double>(CeilDiv(blocks, block_parts)) /
                       static_cast<double>(blocks);
  // Squares that are one output short have fewer terms.
  const auto terms_kept = [side](int64_t outputs) {
    const int64_t count = CeilDiv(outputs, side);
    return 1 - static_cast<double>(std::min(count * side - outputs, count)) /
                   static_cast<double>(count * (side + 2));
  };
  const double multiplied =
      squares * terms_kept(output.height) * terms_kept(output.width);
  const double task =
      share * (std::max(multiplied, streamed) / per_word +
               squares * kOutputCost / conv.shape.group_inputs) +
      squares * kInputCost * conv.kernel.lanes / conv.shape.group_outputs;
  return conv.kernel.cost_factor * task *
         static_cast<double>(
             conv.rows() * conv.columns() *
             CeilDiv(images * row_parts * block_parts, threads));
}

}  // namespace qconv::cpu
