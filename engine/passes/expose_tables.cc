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
  const auto is_concatenation = [&](int index) {
    return std::holds_alternative<Concatenation>(graph.nodes[index].layer);
  };
  // Each table comes just after the writer of its input, which it may join, and
  // whose bytes are still in the cache. Those of the model's inputs come first.
  // But where several concatenations read a tensor, as in DenseNet, each table
  // waits for its own, or all their outputs would take memory at once.
  std::vector<std::vector<GraphNode>> after(graph.nodes.size());
  std::vector<GraphNode> nodes;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (!is_concatenation(index)) continue;
    GraphNode& node = graph.nodes[index];
    for (Preparation& table : std::exchange(node.preparations, {})) {
      int& input = node.inputs[table.input];
      TensorInfo output = graph.tensors[input];
      output.name.clear();
      output.quantization = graph.tensors[node.output].quantization;
      const int before =
          std::ranges::count_if(flow.readers(input), is_concatenation) > 1
              ? index - 1
              : flow.producer(input);
      (before < 0 ? nodes : after[before])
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
