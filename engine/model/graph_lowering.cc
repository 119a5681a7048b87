#include "engine/model/graph_lowering.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/ops/checked_layer.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv {
namespace {

// Whether a client's bytes are, at every size, images as layers keep them.
bool IsChannelsLast(const TensorInfo& info) {
  const ImageShape image = DimensionsOf(info).image;
  const bool one_pixel = image.height == 1 && image.width == 1;
  if (info.data_type == DataType::kBit &&
      (image.channels % 32 != 0 || info.bit_order == BitOrder::kMsbFirst)) {
    return false;
  }
  switch (info.layout) {
    case Layout::kNchw:
      return image.channels == 1 || one_pixel;
    case Layout::kNc4hw4:
      return image.channels == 4 || (one_pixel && image.channels % 4 == 0);
    default:
      return true;
  }
}

class GraphLowering {
 public:
  explicit GraphLowering(Graph graph)
      : graph_(std::move(graph)),
        flow_(graph_.Flow()),
        forms_(graph_.tensors.size()) {}

  Model Run() && {
    for (int i = 0; i < graph_.input_count; ++i) {
      model_.inputs.push_back(AddValue(graph_.tensors[i]));
      if (IsChannelsLast(graph_.tensors[i]))
        forms_[i].channels_last = model_.inputs.back();
    }
    model_.outputs.resize(graph_.outputs.size());
    for (size_t i = 0; i < graph_.outputs.size(); ++i)
      forms_[graph_.outputs[i]].outputs.push_back(i);
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      // No change of layout may come between a node and the next, which reads
      // it, as a device may claim the two as one step.
      if (i + 1 < graph_.nodes.size() &&
          std::ranges::count(graph_.nodes[i + 1].inputs,
                             graph_.nodes[i].output) > 0) {
        for (const int input : graph_.nodes[i + 1].inputs) ChannelsLast(input);
      }
      AddNode(graph_.nodes[i]);
    }
    return std::move(model_);
  }

 private:
  static constexpr int kNone = -1;

  // The values that hold a tensor, once there are any.
  struct Forms {
    int channels_last = kNone;
    // Its signs, where zero is -1 and where it is +1.
    std::array<int, 2> signs = {kNone, kNone};
    // Its places among the model's outputs.
    std::vector<size_t> outputs;
  };

  // Appends a node's operation, between any conversions that it needs.
  void AddNode(GraphNode& node) {
    std::vector<int> inputs = ReadyInputs(node);
    const TensorInfo& info = graph_.tensors[node.output];
    Forms& result = forms_[node.output];
    if (IsBetterAfterRelayout(node)) {
      TensorInfo bytes = info;
      bytes.data_type = model_.values[inputs.front()].data_type;
      model_.outputs[result.outputs.front()] = AddOperation(
          std::move(node.layer),
          {AddRelayout(Relayout::Direction::kToClient, inputs.front(), bytes)},
          info, node.error_prefix);
      model_.operations.back().nodes = node.computes;
      return;
    }
    const bool skipped =
        node.is_copy && DimensionsOf(model_.values[inputs.front()]).image ==
                            DimensionsOf(info).image;
    if (skipped) {
      result.channels_last = inputs.front();
    } else {
      result.channels_last = AddOperation(
          std::move(node.layer), std::move(inputs), info, node.error_prefix);
      model_.operations.back().nodes = node.computes;
    }
    // An output needs a value of its own, which has its name and its shape.
    bool taken = skipped;
    for (const size_t place : result.outputs) {
      int& output = model_.outputs[place];
      if (!IsChannelsLast(info)) {
        output = AddRelayout(Relayout::Direction::kToClient,
                             result.channels_last, info);
      } else if (std::exchange(taken, true)) {
        output = AddOperation(StridedCopy{info.data_type},
                              {result.channels_last}, info, "");
      } else {
        output = result.channels_last;
      }
    }
  }

  // Whether the node only widens the bytes of an NCHW output, all alike. They
  // then change their layout first, while they are small.
  bool IsBetterAfterRelayout(const GraphNode& node) const {
    const auto* const dequantize = std::get_if<Dequantize>(&node.layer);
    const TensorInfo& info = graph_.tensors[node.output];
    return dequantize != nullptr && Is8Bit(dequantize->input_type) &&
           IsPerTensor(*dequantize) && info.layout == Layout::kNchw &&
           !IsChannelsLast(info) && flow_.readers(node.output).empty() &&
           forms_[node.output].outputs.size() == 1;
  }

  // The values that a node's layer reads.
  std::vector<int> ReadyInputs(GraphNode& node) {
    const auto* binary = std::get_if<BinaryConv>(&node.layer);
    std::vector<int> inputs;
    inputs.reserve(node.inputs.size());
    for (const int input : node.inputs) {
      inputs.push_back(binary != nullptr
                           ? Signs(input, binary->zero_is_positive, node)
                           : ChannelsLast(input));
    }
    for (Preparation& preparation : node.preparations) {
      TensorInfo info;
      info.data_type = preparation.output_type;
      info.layout = Layout::kNhwc;
      info.shape =
          ShapeOf({model_.values[inputs.front()].shape[0], preparation.output},
                  info.layout);
      preparation.Place(
          AddOperation(std::move(preparation.layer),
                       preparation.Operands(inputs), info, node.error_prefix),
          inputs);
      model_.operations.back().nodes = node.computes;
    }
    return inputs;
  }

  // The functions from here on return an index into Model::values.

  int ChannelsLast(int tensor) {
    int& value = forms_[tensor].channels_last;
    if (value == kNone && tensor < graph_.input_count) {
      value = AddRelayout(Relayout::Direction::kFromClient,
                          model_.inputs[tensor], graph_.tensors[tensor]);
    }
    return value;
  }

  int Signs(int tensor, bool zero_is_positive, const GraphNode& reader) {
    const TensorInfo& info = graph_.tensors[tensor];
    if (info.data_type == DataType::kBit) return ChannelsLast(tensor);
    int& signs = forms_[tensor].signs[zero_is_positive ? 1 : 0];
    if (signs == kNone) {
      signs =
          AddOperation(Binarize{info.data_type, info.quantization.zero_point(),
                                zero_is_positive},
                       {ChannelsLast(tensor)},
                       {.name = info.name,
                        .data_type = DataType::kBit,
                        .shape = info.shape,
                        .layout = info.layout,
                        .quantization = {}},
                       reader.error_prefix);
    }
    return signs;
  }

  int AddRelayout(Relayout::Direction direction, int source,
                  const TensorInfo& info) {
    return AddOperation(Relayout{direction, info.data_type, info.layout,
                                 info.bit_order == BitOrder::kMsbFirst,
                                 DimensionsOf(info).image.channels},
                        {source}, info, "");
  }

  int AddOperation(Layer layer, std::vector<int> inputs,
                   const TensorInfo& output, const std::string& error_prefix) {
    // A layer shares its weights with the graph's, but has tables of its own.
    constexpr int64_t kChannelBytes = 20;
    const int value = AddValue(output);
    model_.size_bytes +=
        kChannelBytes * DimensionsOf(output).image.channels +
        static_cast<int64_t>(sizeof(Operation) + sizeof(int) * inputs.size() +
                             error_prefix.size());
    model_.operations.push_back(
        {std::move(layer), std::move(inputs), value, error_prefix});
    return value;
  }

  int AddValue(const TensorInfo& info) {
    model_.values.push_back(info);
    model_.size_bytes += SizeBytes(info);
    return static_cast<int>(model_.values.size()) - 1;
  }

  Graph graph_;
  const Dataflow flow_;
  // Per Graph::tensors.
  std::vector<Forms> forms_;
  Model model_;
};

}  // namespace

Model LowerGraph(Graph graph) { return GraphLowering(std::move(graph)).Run(); }

}  // namespace qconv
