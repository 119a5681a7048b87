// The tensors that a run returns beside a model's outputs.

#ifndef QCONV_ENGINE_GRAPH_SELECTION_H_
#define QCONV_ENGINE_GRAPH_SELECTION_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/graph.h"

namespace qconv {

struct Graph;

// As a client wrote it. inspection.proto documents the fields.
struct SelectionSpec {
  bool empty() const {
    return tensors.empty() && !all_tensors && accumulators.empty();
  }

  std::vector<std::string> tensors = {};
  bool all_tensors = false;
  std::vector<std::string> accumulators = {};
};

struct Selection {
  static absl::StatusOr<Selection> Create(const Graph& graph,
                                          const SelectionSpec& spec);

  // Equal for equal selections from one graph.
  std::string Key() const;

  // Appends them to the outputs of `graph`: the tensors, then the accumulators.
  void AddTo(Graph& graph) const;

  // Indices into Graph::nodes.
  std::vector<int> tensors;
  std::vector<int> accumulators;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_GRAPH_SELECTION_H_
