// A model as a client wrote it: unchecked, and borrowing its tensors' bytes.
// The messages of proto/qconv/v1 document the fields.

#ifndef QCONV_ENGINE_GRAPH_SPEC_H_
#define QCONV_ENGINE_GRAPH_SPEC_H_

#include <string>
#include <vector>

#include "engine/ops/operators.h"
#include "engine/tensor/tensor.h"

namespace qconv {

struct NodeSpec {
  std::string name;
  std::vector<std::string> inputs;
  std::string output;
  LayerSpec layer;
};

struct ModelSpec {
  std::vector<TensorInfo> inputs;
  std::vector<NodeSpec> nodes;
  std::vector<std::string> outputs;
};

// The model of one layer, named "input" to "output", that takes tensors like
// `input` at any batch, height and width. `input` has passed CheckTensorInfo.
ModelSpec SingleLayerModel(const TensorInfo& input, LayerSpec layer);

}  // namespace qconv

#endif  // QCONV_ENGINE_GRAPH_SPEC_H_
