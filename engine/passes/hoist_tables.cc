// The pass HoistTables, of passes.h.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/graph/graph.h"
#include "engine/ops/sizes.h"
#include "engine/passes/passes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// Whether each output of `node` is one of its inputs, of a known number.
bool OnlyMoves(const Graph& graph, const GraphNode& node) {
  return (std::holds_alternative<StridedCopy>(node.layer) ||
          std::holds_alternative<Resize>(node.layer)) &&
         node.preparations.empty() &&
         !IsOpen(DimensionsOf(graph.tensors[node.inputs.front()]).image);
}

// The move that `node` is better done before, or null.
const GraphNode* FirstMoveBefore(const Graph& graph, const Dataflow& flow,
                                 const GraphNode& node) {
  const auto* const table = std::get_if<Lookup>(&node.layer);
  if (table == nullptr || table->input_type != table->output_type ||
      !node.preparations.empty()) {
    return nullptr;
  }
  const auto writer_for = [&](const GraphNode& reader) {
    const int index = flow.SoleWriter(reader.inputs.front());
    return index == Dataflow::kNone ? nullptr : &graph.nodes[index];
  };
  const GraphNode* first = nullptr;
  const GraphNode* writer = writer_for(node);
  while (writer != nullptr && OnlyMoves(graph, *writer)) {
    first = writer;
    writer = writer_for(*first);
  }
  if (first == nullptr) return nullptr;
  // A reshape costs nothing, unless it has to fill an output of the model.
  if (flow.is_output(node.output) && writer_for(node)->is_copy) return nullptr;
  const auto elements_of = [&](const GraphNode& reader) {
    return DimensionsOf(graph.tensors[reader.inputs.front()]).image.elements();
  };
  const int64_t saved = elements_of(node) - elements_of(*first);
  const bool joins =
      writer != nullptr && (ConvShapeOf(writer->layer) != nullptr ||
                            std::holds_alternative<Lookup>(writer->layer));
  return saved > 0 || (saved == 0 && joins) ? first : nullptr;
}

}  // namespace

void HoistTables(Graph& graph) {
  const Dataflow flow = graph.Flow();
  // Per node: the table that now comes before it, and whether it is such a one.
  std::vector<int> table_before(graph.nodes.size(), Dataflow::kNone);
  std::vector<bool> hoisted(graph.nodes.size());
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const GraphNode* const first =
        FirstMoveBefore(graph, flow, graph.nodes[index]);
    if (first == nullptr) continue;
    table_before[flow.producer(first->output)] = index;
    hoisted[index] = true;
  }
  if (std::ranges::count(hoisted, true) == 0) return;
  std::vector<GraphNode> nodes;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    if (hoisted[index]) continue;
    GraphNode& node = graph.nodes[index];
    if (table_before[index] != Dataflow::kNone) {
      GraphNode& table = graph.nodes[table_before[index]];
      graph.nodes[flow.producer(table.inputs.front())].output = table.output;
      TensorInfo output = graph.tensors[node.inputs.front()];
      output.name.clear();
      output.quantization = graph.tensors[table.output].quantization;
      table.inputs = node.inputs;
      table.output = static_cast<int>(std::ssize(graph.tensors));
      node.inputs = {table.output};
      graph.tensors.push_back(std::move(output));
      nodes.push_back(std::move(table));
    }
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
  // A table may now follow another.
  Tabulate(graph);
}

}  // namespace qconv
