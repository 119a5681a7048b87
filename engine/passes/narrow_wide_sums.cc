// The pass NarrowWideSums, of passes.h.

#include <optional>
#include <utility>
#include <variant>

#include "engine/graph/graph.h"
#include "engine/ops/conv/wide_sums.h"
#include "engine/passes/passes.h"
#include "kernels/layers/conv.h"

namespace qconv {

void NarrowWideSums(Graph& graph) {
  for (GraphNode& node : graph.nodes) {
    if (const auto* sums = std::get_if<WideSums>(&node.layer)) {
      std::optional<Int8Conv> conv = NarrowSums(
          std::get<Int8Conv>(node.preparations.front().layer), *sums);
      if (!conv) continue;
      node.layer = *std::move(conv);
      node.preparations.clear();
    }
    if (auto* conv = std::get_if<Int8Conv>(&node.layer))
      ShrinkDeadBiases(*conv);
  }
}

}  // namespace qconv
