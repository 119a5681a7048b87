// RandomChain, of random_layers.h.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/graph/spec.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/elementwise/quantize.h"
#include "engine/ops/operators.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/case_generator.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

// Each node is the layer of a case that was drawn for its input's size.
class ChainGenerator : Dice {
 public:
  explicit ChainGenerator(std::mt19937& rng) : Dice(rng), rng_(rng) {}

  RandomCase Draw() && {
    RandomCase conv = RandomInt8Conv(rng_, {.output_type = Pick8Bit()});
    const TensorInfo quantized = conv.inputs.front().info;
    DrawInput(conv.inputs.front());
    QuantizeSpec quantize;
    quantize.output.data_type = quantized.data_type;
    quantize.output.quantization = quantized.quantization;
    AddNode("input", "quantized", quantize);
    Adopt("quantized", "conv", std::move(conv));
    AddBinaryConv("conv", "bits", DataType::kBit);
    AddBinaryConv("bits", "bytes", Pick8Bit());
    AddNode("bytes", "floats", DequantizeSpec{PickFloat(), {}});
    if (OneIn(2)) AddNode("conv", "conv_floats", DequantizeSpec{});
    // A second reader of a tensor may or may not share its signs.
    for (const std::string source : {"input", "conv", "bits"}) {
      if (OneIn(2)) continue;
      AddBinaryConv(source, source + "_branch",
                    Pick({DataType::kBit, DataType::kInt32, PickFloat()}));
    }
    DrawOutputs();
    if (OneIn(2)) std::ranges::reverse(case_.spec.nodes);
    return std::move(case_);
  }

 private:
  // The floats that quantize to `quantized`, so that the convolution gets the
  // values that its scales were drawn for.
  void DrawInput(const TensorView& quantized) {
    const ModelSpec spec =
        SingleLayerModel(quantized.info, DequantizeSpec{PickFloat(), {}});
    auto [info, data] =
        RunReference(Model::Create(spec, {}).value(), {quantized})
            .value()
            .front();
    info.name = "input";
    case_.spec.inputs = {info};
    case_.storage.push_back(
        std::make_unique<std::vector<uint8_t>>(std::move(data)));
    case_.inputs = {{info, *case_.storage.back()}};
  }

  // Of a tensor of the model so far. Sizes do not depend on the layout, and
  // NHWC lets a tensor of any type be an output.
  Dimensions SizeOf(const std::string& tensor) const {
    ModelSpec spec = case_.spec;
    TensorInfo& input = spec.inputs.front();
    const Dimensions dimensions = DimensionsOf(input);
    if (tensor == input.name) return dimensions;
    input.layout = Layout::kNhwc;
    input.shape = ShapeOf(dimensions, input.layout);
    spec.outputs = {tensor};
    return DimensionsOf(Model::Create(spec, {}).value().output(0));
  }

  void AddBinaryConv(const std::string& input, const std::string& output,
                     DataType type) {
    const ImageShape image = SizeOf(input).image;
    const int channels = static_cast<int>(image.channels);
    const int groups = channels % 2 == 0 && OneIn(3) ? 2 : 1;
    Adopt(input, output,
          RandomBinaryConv(rng_, {.batch = 1,
                                  .height = static_cast<int>(image.height),
                                  .width = static_cast<int>(image.width),
                                  .groups = groups,
                                  .group_inputs = channels / groups,
                                  .input_type = DataType::kBit,
                                  .output_type = type}));
    if (type == DataType::kBit) bit_tensors_.push_back(output);
  }

  void Adopt(const std::string& input, const std::string& output,
             RandomCase drawn) {
    AddNode(input, output, std::move(drawn.spec.nodes.front().layer));
    std::ranges::move(drawn.storage, std::back_inserter(case_.storage));
    absl::StrAppend(&case_.description, output,
                    ", drawn as: ", drawn.description, "\n");
  }

  void AddNode(const std::string& input, const std::string& output,
               LayerSpec layer) {
    case_.spec.nodes.push_back({output, {input}, output, std::move(layer)});
  }

  // The ends of the branches, and some of the tensors on the way.
  void DrawOutputs() {
    ModelSpec& spec = case_.spec;
    const bool returns_bits = spec.inputs.front().layout != Layout::kNc4hw4;
    for (const NodeSpec& node : spec.nodes) {
      if (!returns_bits && std::ranges::count(bit_tensors_, node.output) > 0)
        continue;
      const bool read =
          std::ranges::any_of(spec.nodes, [&](const NodeSpec& other) {
            return other.inputs.front() == node.output;
          });
      if (read && !OneIn(3)) continue;
      spec.outputs.push_back(node.output);
      absl::StrAppend(&case_.description, "returns ", node.output, "\n");
    }
  }

  std::mt19937& rng_;
  RandomCase case_;
  std::vector<std::string> bit_tensors_;
};

}  // namespace

RandomCase RandomChain(std::mt19937& rng) { return ChainGenerator(rng).Draw(); }

}  // namespace qconv::testing
