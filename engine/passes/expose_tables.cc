// The pass ExposeTables, of passes.h.

#include <algorithm>
#include <iterator>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/graph/graph.h"
#include "engine/ops/checked_layer.h"
#include "engine/passes/passes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/movement.h"

namespace qconv {

void ExposeTables(Graph& graph) {
  const Dataflow flow = graph.Flow();
  // Each table comes just after the writer of its input, which it may join, and
  // whose bytes are still in the cache. Those of the model's inputs come first.
  std::vector<std::vector<GraphNode>> after(graph.nodes.size());
  std::vector<GraphNode> nodes;
  for (GraphNode& node : graph.nodes) {
    if (!std::holds_alternative<Concatenation>(node.layer)) continue;
    for (Preparation& table : std::exchange(node.preparations, {})) {
      int& input = node.inputs[table.input];
      TensorInfo output = graph.tensors[input];
      output.name.clear();
      output.quantization = graph.tensors[node.output].quantization;
      const int writer = flow.producer(input);
      (writer == Dataflow::kNone ? nodes : after[writer])
          .push_back({.layer = std::move(table.layer),
                      .preparations = {},
                      .inputs = {input},
                      .output = static_cast<int>(std::ssize(graph.tensors)),
                      .error_prefix = node.error_prefix,
                      .computes = node.computes});
      input = static_cast<int>(std::ssize(graph.tensors));
      graph.tensors.push_back(std::move(output));
    }
  }
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    nodes.push_back(std::move(graph.nodes[index]));
    std::ranges::move(after[index], std::back_inserter(nodes));
  }
  graph.nodes = std::move(nodes);
}

}  // namespace qconv
