// A checked model: immutable, independent of the input size and of any device.

#ifndef QCONV_ENGINE_MODEL_MODEL_H_
#define QCONV_ENGINE_MODEL_MODEL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/dataflow.h"
#include "engine/graph/graph.h"
#include "engine/graph/selection.h"
#include "engine/graph/spec.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"

namespace qconv {

struct Operation {
  Layer layer;
  // Indices into Model::values.
  std::vector<int> inputs;
  int output = 0;
  // What errors about it begin with, such as `node "stem": `.
  std::string error_prefix;
  // The nodes that it computes, as the indices of their outputs in the graph's
  // tensors.
  std::vector<int> nodes = {};
};

// Operations that follow each other, which a device runs as one step.
struct OperationRun {
  int last() const { return first + count - 1; }
  int end() const { return first + count; }

  // An index into Model::operations.
  int first = 0;
  int count = 1;
};

struct Model {
  // Checks `spec` and copies what it needs of it.
  static absl::StatusOr<Model> Create(const ModelSpec& spec,
                                      const Limits& limits);

  // The same model, with `selection` after its outputs. The two share their
  // weights.
  absl::StatusOr<Model> With(const Selection& selection,
                             const Limits& limits) const;

  // The name of one of Operation::nodes.
  const std::string& NodeName(int node) const;

  Dataflow Flow() const { return {operations, values.size(), outputs}; }

  const TensorInfo& input(int index) const { return values[inputs[index]]; }
  const TensorInfo& output(int index) const { return values[outputs[index]]; }

  // What the operations were made from.
  std::shared_ptr<const Graph> source;
  // Every tensor, with kAnySize where a request decides. Only those in `inputs`
  // and `outputs` are stored in the layout that they state.
  std::vector<TensorInfo> values;
  std::vector<int> inputs;
  std::vector<int> outputs;
  // In execution order, fused, and with the changes of layout and the
  // binarizing that nodes need.
  std::vector<Operation> operations;
  // About valid layers that may surprise, such as an average that is not
  // rescaled.
  std::vector<std::string> warnings;
  int64_t node_count = 0;
  // The memory that it holds.
  int64_t size_bytes = 0;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_MODEL_H_
