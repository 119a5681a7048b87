// A checked model: immutable, independent of the input size and of any device.

#ifndef QCONV_ENGINE_GRAPH_MODEL_H_
#define QCONV_ENGINE_GRAPH_MODEL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/graph/limits.h"
#include "engine/graph/selection.h"
#include "engine/graph/spec.h"
#include "engine/graph/tensor.h"
#include "kernels/any_layer.h"

namespace qconv {

struct Graph;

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
  // Whether it is a Lookup, or an Elementwise of two whole tensors, and the
  // only reader of the convolution before it. A device may run the two as one,
  // and a Plan puts their outputs in one place.
  bool joins_previous = false;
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

#endif  // QCONV_ENGINE_GRAPH_MODEL_H_
