// What the check of an operator returns: a layer that kernels can run.

#ifndef QCONV_ENGINE_OPS_CHECKED_LAYER_H_
#define QCONV_ENGINE_OPS_CHECKED_LAYER_H_

#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"

namespace qconv {

// Counts what a model's layers allocate.
class ModelBudget {
 public:
  explicit ModelBudget(const Limits& limits) : limits_(limits) {}

  // Call it before allocating `bytes` for `field`.
  absl::Status Reserve(int64_t bytes, std::string_view field);

  int64_t used_bytes() const { return used_bytes_; }

 private:
  Limits limits_;
  int64_t used_bytes_ = 0;
};

// An operation that replaces one of a node's inputs before its layer runs.
struct Preparation {
  // What it reads of the node's `inputs`, as they are by then.
  template <typename T>
  std::vector<T> Operands(const std::vector<T>& inputs) const {
    if (reads.empty()) return {inputs[input]};
    std::vector<T> operands;
    operands.reserve(reads.size());
    for (const int index : reads) operands.push_back(inputs[index]);
    return operands;
  }

  template <typename T>
  void Place(const T& result, std::vector<T>& inputs) const {
    if (ends_inputs || input == std::ssize(inputs)) inputs.resize(input + 1);
    inputs[input] = result;
  }

  // One past the last adds an input.
  int input = 0;
  Layer layer;
  DataType output_type = DataType::kUnspecified;
  // The inputs that it reads, if that is not just the one that it replaces.
  std::vector<int> reads = {};
  // Whether it drops the inputs after its own.
  bool ends_inputs = false;
  // Filled in later, from the layer's geometry.
  ImageShape output = {};
};

struct CheckedLayer {
  Layer layer;
  DataType output_type = DataType::kUnspecified;
  Quantization output_quantization = {};
  std::vector<std::string> warnings = {};
  // In the order in which they run.
  std::vector<Preparation> preparations = {};
  // The batch is filled in, and so are all of a 4-D output's sizes, from the
  // layer's geometry. If this is empty the output has the first input's rank
  // and layout, and, unless it is 4-D, its shape.
  std::vector<int64_t> output_shape = {};
  Layout output_layout = Layout::kUnspecified;
  // Whether `layer` only copies its input, so that readers may use that
  // instead.
  bool is_copy = false;
};

using LayerInputs = std::span<const TensorInfo* const>;

// A checked list of no value, one, or one per channel, as one per channel.
template <typename T>
std::vector<T> ForEachChannel(const std::vector<T>& values, int64_t channels,
                              T fallback) {
  if (values.size() > 1) return values;
  return std::vector<T>(channels, values.empty() ? fallback : values[0]);
}

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_CHECKED_LAYER_H_
