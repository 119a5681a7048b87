#include "engine/graph/graph.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/graph/wiring.h"
#include "engine/ops/operators.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// Of a model. A node of a few bytes can have 80, and the time that planning
// takes grows faster than their number.
constexpr int64_t kMaxPreparations = 4 * kMaxNodes;

absl::StatusOr<ImageShape> OutputImage(CheckedLayer& checked,
                                       LayerInputs inputs) {
  std::vector<ImageShape> images;
  images.reserve(inputs.size());
  for (const TensorInfo* input : inputs)
    images.push_back(DimensionsOf(*input).image);
  for (Preparation& preparation : checked.preparations) {
    QCONV_ASSIGN_OR_RETURN(
        const Geometry prepared,
        LayerGeometry(preparation.layer, preparation.Operands(images)));
    preparation.output = prepared.output;
    preparation.Place(prepared.output, images);
  }
  QCONV_ASSIGN_OR_RETURN(const Geometry geometry,
                         LayerGeometry(checked.layer, images));
  return geometry.output;
}

class GraphBuilder {
 public:
  GraphBuilder(const ModelSpec& spec, const Wiring& wiring,
               const Limits& limits)
      : spec_(spec), wiring_(wiring), budget_(limits) {}

  absl::StatusOr<Graph> Build() && {
    graph_.tensors.resize(spec_.inputs.size() + spec_.nodes.size());
    for (size_t i = 0; i < spec_.inputs.size(); ++i) {
      QCONV_RETURN_IF_ERROR(AddInput(i));
    }
    for (const int index : wiring_.order) {
      const Wiring::Node& node = wiring_.nodes[index];
      QCONV_RETURN_IF_ERROR(
          WithPrefix(node.error_prefix, AddNode(spec_.nodes[index], node)));
    }
    graph_.input_count = static_cast<int>(spec_.inputs.size());
    graph_.outputs = wiring_.outputs;
    graph_.node_count = std::ssize(spec_.nodes);
    graph_.size_bytes += sizeof(Graph);
    for (const TensorInfo& tensor : graph_.tensors)
      graph_.size_bytes += SizeBytes(tensor);
    return std::move(graph_);
  }

 private:
  absl::Status AddInput(size_t index) {
    const TensorInfo& info = spec_.inputs[index];
    const std::string field = absl::StrCat("model.inputs[", index, "]");
    QCONV_RETURN_IF_ERROR(
        CheckTensorInfo(info, TensorRole::kModelInput, field));
    if (batch_ == kAnySize) batch_ = info.shape[0];
    if (info.shape[0] != kAnySize && info.shape[0] != batch_) {
      return WrongField(field + ".shape", Text(info.shape),
                        "the batch of the other inputs, ", batch_);
    }
    QCONV_RETURN_IF_ERROR(budget_.Reserve(SizeBytes(info), field));
    graph_.tensors[index] = info;
    return absl::OkStatus();
  }

  absl::Status AddNode(const NodeSpec& spec, const Wiring::Node& node) {
    std::vector<const TensorInfo*> inputs;
    inputs.reserve(node.inputs.size());
    for (const int input : node.inputs)
      inputs.push_back(&graph_.tensors[input]);
    const int64_t bytes_before = budget_.used_bytes();
    QCONV_ASSIGN_OR_RETURN(CheckedLayer checked,
                           CheckLayer(spec.layer, inputs, budget_));
    preparations_ += std::ssize(checked.preparations);
    QCONV_RETURN_IF_ERROR(
        CheckLimit("the number of steps that prepare the inputs of nodes",
                   preparations_, "steps in a model", kMaxPreparations));
    const int64_t layer_bytes = budget_.used_bytes() - bytes_before;
    // A node that never runs does not narrow what a request may choose.
    int64_t batch = batch_;
    QCONV_RETURN_IF_ERROR(ConstrainBatch(checked.layer, batch));
    QCONV_RETURN_IF_ERROR(
        DescribeOutput(spec.output, checked, inputs, batch, node.output));
    if (!node.needed) return absl::OkStatus();

    batch_ = batch;
    for (const std::string& warning : checked.warnings) {
      graph_.warnings.push_back(node.error_prefix + warning);
      graph_.size_bytes += std::ssize(graph_.warnings.back());
    }
    graph_.size_bytes +=
        layer_bytes +
        static_cast<int64_t>(sizeof(GraphNode) +
                             sizeof(Preparation) * checked.preparations.size() +
                             sizeof(int) * inputs.size() +
                             node.error_prefix.size());
    graph_.nodes.push_back({.layer = std::move(checked.layer),
                            .preparations = std::move(checked.preparations),
                            .is_copy = checked.is_copy,
                            .inputs = node.inputs,
                            .output = node.output,
                            .error_prefix = node.error_prefix,
                            .computes = {node.output}});
    return absl::OkStatus();
  }

  absl::Status DescribeOutput(const std::string& name, CheckedLayer& checked,
                              LayerInputs inputs, int64_t batch, int tensor) {
    QCONV_ASSIGN_OR_RETURN(const ImageShape image,
                           OutputImage(checked, inputs));
    const bool like_input = checked.output_shape.empty();
    TensorInfo& info = graph_.tensors[tensor];
    info = {
        .name = name,
        .data_type = checked.output_type,
        .shape = like_input ? inputs.front()->shape : checked.output_shape,
        .layout = like_input ? inputs.front()->layout : checked.output_layout,
        .quantization = checked.output_quantization};
    info.shape = ShapeLike(info, {batch, image});
    if (info.data_type == DataType::kBit && info.layout == Layout::kNc4hw4 &&
        std::ranges::count(wiring_.outputs, tensor) > 0) {
      return WrongField("output.data_type", "BIT",
                        "another type for an output of the model in NC4HW4, "
                        "the input's layout");
    }
    // Kernels keep channels and positions in 32 bits.
    QCONV_RETURN_IF_ERROR(CheckLimit("the output's channel count",
                                     image.channels, "max_channel_count",
                                     kMaxChannels));
    QCONV_RETURN_IF_ERROR(CheckLimit("the output's height or width",
                                     std::max(image.height, image.width),
                                     "image side", kMaxImageSide));
    if (!info.quantization.per_channel()) return absl::OkStatus();
    // A node of a few bytes may repeat the long lists of its input.
    return budget_.Reserve(SizeBytes(info), "output");
  }

  const ModelSpec& spec_;
  const Wiring& wiring_;
  ModelBudget budget_;
  int64_t batch_ = kAnySize;
  int64_t preparations_ = 0;
  Graph graph_;
};

}  // namespace

absl::StatusOr<Graph> Graph::Create(const ModelSpec& spec,
                                    const Limits& limits) {
  QCONV_ASSIGN_OR_RETURN(const Wiring wiring, CheckWiring(spec));
  return GraphBuilder(spec, wiring, limits).Build();
}

int64_t SizeBytes(const TensorInfo& info) {
  return static_cast<int64_t>(sizeof(info) + info.name.size() +
                              8 * info.shape.size() +
                              4 * (info.quantization.scales.size() +
                                   info.quantization.zero_points.size()));
}

}  // namespace qconv
