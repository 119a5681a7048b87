// The pass SeparateMaxPools, of passes.h.

#include <cstdint>
#include <iterator>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/passes/passes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

bool IsBetterApart(const Graph& graph, const GraphNode& node) {
  const auto* const pool = std::get_if<Pooling>(&node.layer);
  if (pool == nullptr || pool->reducer.method != Reducer::Method::kMax ||
      !Is8Bit(pool->reducer.type) || !node.preparations.empty() ||
      DimensionsOf(graph.tensors[node.output]).image.height == 1) {
    return false;
  }
  // In reads for each output. A second step costs about four.
  const int64_t across = pool->x.taps;
  return across * pool->y.taps >
         2 * (across * pool->y.stride + pool->y.taps + 4);
}

}  // namespace

void SeparateMaxPools(Graph& graph) {
  std::vector<GraphNode> nodes;
  for (GraphNode& node : graph.nodes) {
    if (IsBetterApart(graph, node)) {
      TensorInfo rows = graph.tensors[node.output];
      Dimensions dimensions = DimensionsOf(rows);
      dimensions.image.height =
          DimensionsOf(graph.tensors[node.inputs.front()]).image.height;
      rows.shape = ShapeOf(dimensions, rows.layout);

      GraphNode& across = nodes.emplace_back(node);
      std::get<Pooling>(across.layer).y = {};
      std::get<Pooling>(node.layer).x = {};
      across.output = static_cast<int>(std::ssize(graph.tensors));
      node.inputs = {across.output};
      graph.tensors.push_back(std::move(rows));
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace qconv
