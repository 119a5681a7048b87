#include "kernels/reference/detection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <vector>

#include "kernels/reference/elements.h"

namespace qconv::reference {
namespace {

float RealAt(const DecodeBoxes::Operand& operand, const uint8_t* data,
             int64_t index) {
  return (LoadNumber(operand.type, data, index) -
          static_cast<float>(operand.zero_point)) *
         operand.scale;
}

float AreaOf(const Detection& box) {
  return (box.bottom - box.top) * (box.right - box.left);
}

float Overlap(const Detection& a, const Detection& b) {
  if (AreaOf(a) <= 0 || AreaOf(b) <= 0) return 0;
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float shared = std::max(height, 0.F) * std::max(width, 0.F);
  return shared / (AreaOf(a) + AreaOf(b) - shared);
}

}  // namespace

void RunLayer(const DecodeBoxes& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const int64_t anchors = geometry.output.width;
  for (int64_t to = 0; to < geometry.output.pixels(); ++to) {
    const int64_t anchor = to % anchors;
    const int64_t label =
        layer.per_class ? to / anchors : Load<int32_t>(inputs[2], anchor);
    const float score = RealAt(layer.scores, inputs[1],
                               anchor * geometry.other_inputs[0].channels +
                                   layer.background_classes + label);
    const auto encoded = [&](int i) {
      return double{RealAt(layer.encodings, inputs[0],
                           anchor * geometry.input.channels + i)} /
             layer.divisors[i];
    };
    std::array<float, 4> edges = {};
    for (const int axis : {0, 1}) {
      const double size = layer.anchors[4 * anchor + 2 + axis];
      const auto centre = static_cast<float>(encoded(axis) * size +
                                             layer.anchors[4 * anchor + axis]);
      const auto half =
          static_cast<float>(0.5 * std::exp(encoded(2 + axis)) * size);
      edges[axis] = centre - half;
      edges[2 + axis] = centre + half;
    }
    Detection box = {};
    if (score >= layer.min_score && std::ranges::all_of(edges, [](float edge) {
          return std::isfinite(edge);
        })) {
      box = {edges[0], edges[1], edges[2], edges[3], static_cast<float>(label),
             score,    1,        0};
    }
    Store(box, output, to);
  }
}

void RunLayer(const Suppression& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  for (int64_t list = 0; list < geometry.input.height; ++list) {
    std::vector<Detection> boxes;
    for (int64_t i = 0; i < geometry.input.width; ++i) {
      const auto box =
          Load<Detection>(inputs[0], list * geometry.input.width + i);
      if (box.found != 0) boxes.push_back(box);
    }
    std::vector<Detection> kept;
    while (!boxes.empty() && std::ssize(kept) < layer.count) {
      const auto best = std::ranges::max_element(boxes, {}, &Detection::score);
      kept.push_back(*best);
      boxes.erase(best);
      std::erase_if(boxes, [&](const Detection& box) {
        return Overlap(kept.back(), box) > layer.max_overlap;
      });
    }
    const auto count = static_cast<float>(kept.size());
    kept.resize(layer.count);
    for (int64_t i = 0; i < layer.count; ++i) {
      kept[i].count = count;
      Store(kept[i], output, list * layer.count + i);
    }
  }
}

}  // namespace qconv::reference
