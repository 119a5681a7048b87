// The pass FoldBinaryScales, of passes.h.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/passes/passes.h"
#include "kernels/layers/algebra.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"
#include "kernels/reference/output_stage.h"

namespace qconv {
namespace {

struct Line {
  float At(float dot) const { return dot * scale + offset; }

  float scale = 0;
  float offset = 0;
};

// The dot products that `steps` takes to within `margin` of a tie that is not
// clamped. Unset if they are too many to try.
std::optional<std::vector<float>> DotsNearTies(const BinaryConv& layer,
                                               Line steps, double margin) {
  constexpr size_t kMostDots = 512;
  // It takes every dot product to the same value.
  if (steps.scale == 0) return std::vector<float>{0};
  const auto depth = static_cast<double>(layer.shape.depth());
  const double reciprocal = 1.0 / steps.scale;
  const double reach = margin * std::abs(reciprocal);
  std::vector<float> dots;
  for (int byte = layer.range.min; byte < layer.range.max; ++byte) {
    const double tie =
        (byte + 0.5 - layer.range.zero_point - steps.offset) * reciprocal;
    const double first = std::ceil(std::max(tie - reach, -depth));
    for (int i = 0; first + i <= std::min(tie + reach, depth); ++i) {
      if (dots.size() == kMostDots) return std::nullopt;
      dots.push_back(static_cast<float>(first + i));
    }
  }
  return dots;
}

// A line that gives the channel's bytes with no division, if there is one next
// to the obvious one.
std::optional<Line> FoldedLine(const BinaryConv& layer, int channel) {
  constexpr int kMostNudges = 4;
  const Line real = {layer.scales[channel], layer.offsets[channel]};
  const Line steps = {real.scale / layer.output_scale,
                      real.offset / layer.output_scale};
  // No rounding on the way to a byte moves a value further.
  const float error = (std::abs(steps.offset) + 256) * 0x1p-24F;
  const auto dots = DotsNearTies(layer, steps, 16.0 * error);
  if (!dots) return std::nullopt;
  for (int attempt = 0; attempt <= 2 * kMostNudges; ++attempt) {
    const int nudges = attempt % 2 == 0 ? -attempt / 2 : (attempt + 1) / 2;
    const Line line = {steps.scale,
                       steps.offset + static_cast<float>(nudges) * error / 2};
    if (std::ranges::all_of(*dots, [&](float dot) {
          return reference::RoundToByte(line.At(dot), layer.range) ==
                 reference::RoundToByte(real.At(dot) / layer.output_scale,
                                        layer.range);
        })) {
      return line;
    }
  }
  return std::nullopt;
}

void Fold(BinaryConv& layer) {
  // Otherwise a float could overflow, or lose more than `error` as a denormal.
  if (!(layer.output_scale > 0x1p-60F && layer.output_scale < 0x1p60F) ||
      !ValuesAreBelow(layer, 0x1p30 * layer.output_scale)) {
    return;
  }
  std::vector<float> scales;
  std::vector<float> offsets;
  for (int channel = 0; channel < layer.shape.output_channels(); ++channel) {
    const std::optional<Line> line = FoldedLine(layer, channel);
    if (!line) return;
    scales.push_back(line->scale);
    offsets.push_back(line->offset);
  }
  layer.scales = std::move(scales);
  layer.offsets = std::move(offsets);
  layer.output_scale = 1;
}

}  // namespace

void FoldBinaryScales(Graph& graph) {
  for (GraphNode& node : graph.nodes) {
    auto* const conv = std::get_if<BinaryConv>(&node.layer);
    if (conv != nullptr && Is8Bit(conv->output_type)) Fold(*conv);
  }
}

}  // namespace qconv
