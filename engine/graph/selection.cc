#include "engine/graph/selection.h"

#include <iterator>
#include <map>
#include <numeric>
#include <span>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

absl::StatusOr<std::vector<int>> FindNodes(const Graph& graph,
                                           std::span<const std::string> names,
                                           std::string_view field) {
  std::map<std::string_view, int> not_yet_chosen;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    not_yet_chosen[graph.tensors[graph.nodes[i].output].name] = i;
  }
  std::vector<int> nodes;
  for (const std::string& name : names) {
    const auto found = not_yet_chosen.extract(name);
    if (found.empty()) {
      return WrongField(absl::StrCat(field, "[", nodes.size(), "]"),
                        Quoted(name),
                        std::ranges::count(names.first(nodes.size()), name) > 0
                            ? "no duplicate of an earlier name"
                            : "the output of a node that runs");
    }
    nodes.push_back(found.mapped());
  }
  return nodes;
}

// Makes an integer or binary convolution write its sums.
void StopAtSums(Layer& layer) {
  if (auto* conv = std::get_if<Int8Conv>(&layer)) {
    conv->requantization = {};
  } else if (auto* sums = std::get_if<WideSums>(&layer)) {
    sums->requantization = {};
  } else {
    std::get<BinaryConv>(layer).output_type = DataType::kInt32;
  }
}

}  // namespace

absl::StatusOr<Selection> Selection::Create(const Graph& graph,
                                            const SelectionSpec& spec) {
  if (spec.all_tensors && !spec.tensors.empty()) {
    return WrongField("inspection.tensors", "set", "none with all_tensors");
  }
  Selection selection;
  QCONV_ASSIGN_OR_RETURN(selection.tensors,
                         FindNodes(graph, spec.tensors, "inspection.tensors"));
  if (spec.all_tensors) {
    selection.tensors.resize(graph.nodes.size());
    std::iota(selection.tensors.begin(), selection.tensors.end(), 0);
  }
  QCONV_ASSIGN_OR_RETURN(
      selection.accumulators,
      FindNodes(graph, spec.accumulators, "inspection.accumulators"));
  for (int i = 0; i < std::ssize(selection.accumulators); ++i) {
    const Layer& layer = graph.nodes[selection.accumulators[i]].layer;
    if (std::holds_alternative<Int8Conv>(layer) ||
        std::holds_alternative<WideSums>(layer) ||
        std::holds_alternative<BinaryConv>(layer))
      continue;
    return WrongField(absl::StrCat("inspection.accumulators[", i, "]"),
                      Quoted(spec.accumulators[i]),
                      "the output of an integer or binary convolution or of an "
                      "integer fully connected node");
  }
  return selection;
}

std::string Selection::Key() const {
  return absl::StrCat(absl::StrJoin(tensors, ","), "/",
                      absl::StrJoin(accumulators, ","));
}

void Selection::AddTo(Graph& graph) const {
  for (const int index : tensors) {
    const int tensor = graph.nodes[index].output;
    TensorInfo& info = graph.tensors[tensor];
    // Bits have no form in that layout, and its shape is the same as NCHW's.
    if (info.data_type == DataType::kBit && info.layout == Layout::kNc4hw4)
      info.layout = Layout::kNchw;
    graph.outputs.push_back(tensor);
  }
  for (const int index : accumulators) {
    GraphNode twin = graph.nodes[index];
    StopAtSums(twin.layer);
    TensorInfo sums = graph.tensors[twin.output];
    sums.data_type = DataType::kInt32;
    sums.quantization = {};
    twin.output = static_cast<int>(graph.tensors.size());
    graph.tensors.push_back(std::move(sums));
    graph.outputs.push_back(twin.output);
    graph.nodes.push_back(std::move(twin));
  }
}

}  // namespace qconv
