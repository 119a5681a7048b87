// A model's checked nodes, as its author wrote them: nothing is fused yet.

#ifndef QCONV_ENGINE_GRAPH_GRAPH_H_
#define QCONV_ENGINE_GRAPH_GRAPH_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/dataflow.h"
#include "engine/graph/spec.h"
#include "engine/ops/checked_layer.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"

namespace qconv {

struct GraphNode {
  // These three come from CheckedLayer.
  Layer layer;
  std::vector<Preparation> preparations;
  bool is_copy = false;
  // Indices into Graph::tensors.
  std::vector<int> inputs;
  int output = 0;
  // What errors about it begin with, such as `node "stem": `.
  std::string error_prefix;
  // The nodes that it computes, by their outputs: itself, and those that have
  // been folded into it.
  std::vector<int> computes;
};

struct Graph {
  // Checks `spec` and copies what it needs of it.
  static absl::StatusOr<Graph> Create(const ModelSpec& spec,
                                      const Limits& limits);

  Dataflow Flow() const { return {nodes, tensors.size(), outputs}; }

  // The model's inputs come first.
  std::vector<TensorInfo> tensors;
  int input_count = 0;
  std::vector<int> outputs;
  // Those that an output depends on, each after those that it reads.
  std::vector<GraphNode> nodes;
  std::vector<std::string> warnings;
  int64_t node_count = 0;
  // The memory that it holds.
  int64_t size_bytes = 0;
};

int64_t SizeBytes(const TensorInfo& info);

}  // namespace qconv

#endif  // QCONV_ENGINE_GRAPH_GRAPH_H_
