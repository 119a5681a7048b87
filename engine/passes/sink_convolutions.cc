// The pass SinkConvolutions, of passes.h.

#include <algorithm>
#include <iterator>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/graph/graph.h"
#include "engine/passes/passes.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/elementwise.h"

namespace qconv {
namespace {

// Whether `node` maps each element of a tensor of its output's size to one.
bool IsElementwise(const GraphNode& node) {
  const auto* pair = std::get_if<Elementwise>(&node.layer);
  return node.preparations.empty() &&
         (pair != nullptr ? !pair->broadcasts()
                          : std::holds_alternative<Lookup>(node.layer));
}

// The last convolution that only `node` reads, which moves least, or kNone.
int ConvolutionBefore(const GraphNode& node, const Graph& graph,
                      const Dataflow& flow) {
  int last = Dataflow::kNone;
  for (const int input : node.inputs) {
    const int producer = flow.SoleWriter(input);
    if (producer != Dataflow::kNone &&
        ConvShapeOf(graph.nodes[producer].layer) != nullptr) {
      last = std::max(last, producer);
    }
  }
  return last;
}

}  // namespace

void SinkConvolutions(Graph& graph) {
  const Dataflow flow = graph.Flow();
  std::vector<int> order;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const GraphNode& node = graph.nodes[index];
    const int conv = IsElementwise(node) ? ConvolutionBefore(node, graph, flow)
                                         : Dataflow::kNone;
    if (conv != Dataflow::kNone) {
      std::erase(order, conv);
      order.push_back(conv);
    }
    order.push_back(index);
  }
  std::vector<GraphNode> nodes;
  nodes.reserve(order.size());
  for (const int index : order) nodes.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(nodes);
}

}  // namespace qconv
