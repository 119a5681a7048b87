// The pass FoldActivations, of passes.h.

#include <algorithm>
#include <cstdint>
#include <variant>

#include "engine/graph/dataflow.h"
#include "engine/graph/graph.h"
#include "engine/passes/passes.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// Narrows `range` to have the effect of `table`, if that is only a clamp on it.
bool AbsorbClamp(const Lookup& table, OutputRange& range) {
  if (table.input_type != table.output_type) return false;
  const auto at = [&](int value) -> int {
    const uint8_t entry = table.entries[static_cast<uint8_t>(value)];
    return table.output_type == DataType::kInt8 ? static_cast<int8_t>(entry)
                                                : entry;
  };
  const int min = at(range.min);
  const int max = at(range.max);
  if (min < range.min || max > range.max || min > max) return false;
  for (int value = range.min; value <= range.max; ++value) {
    if (at(value) != std::clamp(value, min, max)) return false;
  }
  range.min = min;
  range.max = max;
  return true;
}

// Makes `layer` apply `next` to its output, if it can.
bool AbsorbActivation(const Layer& next, Layer& layer) {
  if (const auto* table = std::get_if<Lookup>(&next)) {
    if (auto* conv = std::get_if<Int8Conv>(&layer)) {
      return AbsorbClamp(*table, conv->requantization.range);
    }
    auto* pair = std::get_if<Elementwise>(&layer);
    return pair != nullptr && AbsorbClamp(*table, pair->range);
  }
  const auto* unary = std::get_if<Unary>(&next);
  auto* conv = std::get_if<FloatConv>(&layer);
  // A FLOAT16 output is rounded before a separate activation sees it.
  if (unary == nullptr || conv == nullptr ||
      unary->function != FloatFunction::kNone ||
      conv->activation != Activation::kNone ||
      conv->output_type != DataType::kFloat32 || unary->min != Unary().min ||
      unary->max != Unary().max) {
    return false;
  }
  conv->activation = unary->activation;
  return true;
}

}  // namespace

void FoldActivations(Graph& graph) {
  const Dataflow flow = graph.Flow();
  for (GraphNode& node : graph.nodes) {
    const int writer = flow.SoleWriter(node.inputs.front());
    if (writer == Dataflow::kNone || !node.preparations.empty()) continue;
    GraphNode& source = graph.nodes[writer];
    if (!AbsorbActivation(node.layer, source.layer)) continue;
    // The merged node takes the activation's place, which leaves `source`
    // unread.
    source.computes.insert(source.computes.end(), node.computes.begin(),
                           node.computes.end());
    const int output = node.output;
    node = source;
    node.output = output;
  }
}

}  // namespace qconv
