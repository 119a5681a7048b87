// RandomNetwork, of random_layers.h.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/graph/spec.h"
#include "engine/ops/conv/binary_conv.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/elementwise/activate.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/elementwise/elementwise.h"
#include "engine/ops/elementwise/quantize.h"
#include "engine/ops/elementwise/requantize.h"
#include "engine/ops/elementwise/table.h"
#include "engine/ops/movement/concatenate.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/movement/reshape.h"
#include "engine/ops/movement/resize.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/movement/transpose.h"
#include "engine/ops/operators.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/reductions/mean.h"
#include "engine/ops/reductions/pooling.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/case_generator.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

class NetworkGenerator : Dice {
 public:
  NetworkGenerator(std::mt19937& rng, int side)
      : Dice(rng),
        type_(Pick8Bit()),
        rounding_(Pick({Rounding::kOnnxRuntime, Rounding::kGemmlowp})) {
    const Tensor input = {"input",
                          {Between(1, side), Between(1, side), Channels()}};
    TensorInfo info;
    info.name = input.name;
    info.data_type = type_;
    info.layout = Pick({Layout::kNhwc, Layout::kNhwc, Layout::kNchw});
    info.shape = ShapeOf({Between(1, 4), input.image}, info.layout);
    info.quantization = Quantized().quantization;
    case_.spec.inputs = {info};
    case_.inputs = {Random(info)};
    tensors_ = {input};
  }

  RandomCase Draw() && {
    for (int i = Between(3, 12); i > 0; --i) tensors_.push_back(AddBlock());
    case_.spec.outputs = {tensors_.back().name};
    if (OneIn(3)) {
      case_.spec.outputs.push_back(
          tensors_[Between(1, static_cast<int>(tensors_.size()) - 2)].name);
    }
    return std::move(case_);
  }

 private:
  // An 8-bit tensor, quantized as all the others are.
  struct Tensor {
    std::string name;
    ImageShape image;
  };

  int Channels() { return Pick({1, 3, 4, 8, 16, 20, 32, 48}); }

  OutputSpec Quantized() const {
    return {.data_type = type_,
            .quantization = {{0.05F}, {Lowest(type_) + 121}, std::nullopt}};
  }

  TensorView Random(TensorInfo info) {
    auto& bytes = *case_.storage.emplace_back(
        std::make_unique<std::vector<uint8_t>>(ByteSize(info)));
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(Between(0, 255));
    return {std::move(info), bytes};
  }

  TensorView Random(DataType type, std::vector<int64_t> shape,
                    Layout layout = Layout::kUnspecified) {
    return Random(
        {.data_type = type, .shape = std::move(shape), .layout = layout});
  }

  // Sizes of an image, in the order of the model's axes after the batch.
  std::vector<int64_t> InOrder(const ImageShape& image) const {
    const std::vector<int64_t> shape =
        ShapeOf({0, image}, case_.spec.inputs[0].layout);
    return {shape.begin() + 1, shape.end()};
  }

  Tensor Add(std::string_view kind, const std::vector<Tensor>& inputs,
             LayerSpec layer, const ImageShape& image) {
    NodeSpec node = {.output = absl::StrCat(kind, case_.spec.nodes.size()),
                     .layer = std::move(layer)};
    for (const Tensor& input : inputs) node.inputs.push_back(input.name);
    absl::StrAppend(&case_.description, node.output, "(",
                    absl::StrJoin(node.inputs, ", "), ") ", image.height, "x",
                    image.width, "x", image.channels, "; ");
    return {case_.spec.nodes.emplace_back(std::move(node)).output, image};
  }

  Tensor Recent() {
    const int last = static_cast<int>(tensors_.size()) - 1;
    return tensors_[OneIn(4) ? Between(0, last) : last];
  }

  Tensor AddBlock() {
    const Tensor x = Recent();
    switch (Between(0, 16)) {
      case 0:
        return AddConv(AddPad(x), Channels(), 3, /*pad=*/0);
      case 1:
        return AddTable(x);
      case 2:
        return AddFunction(x);
      case 3:
        return AddPair(Operator::kAdd, AddConv(x, x.image.channels, 1),
                       AddTable(x));
      case 4:
        return AddPair(Operator::kAdd, x,
                       AddConv(AddDepthwise(AddConv(x, Channels(), 1), 1),
                               x.image.channels, 1));
      case 5:
        return AddSlice(x);
      case 6:
        return AddConcatenation(x);
      case 7:
        return AddDepthwise(x, Between(1, 2));
      case 8:
        return AddExcitation(x);
      case 9:
        return AddShuffle(x);
      case 10:
        return AddPair(Operator::kAdd, AddBinaryConv(x), x);
      case 11:
        return AddMaxPool(x);
      case 12:
        return AddUpsampling(x);
      case 13:
        return AddConstantImage(AddConv(AddDepthwise(x, 1), Channels(), 1));
      case 14:
        return AddBatchNorm(x);
      default:
        return AddConv(x, Channels(), 3, /*pad=*/1, Pick({1, 1, 2}));
    }
  }

  Tensor AddConv(const Tensor& x, int64_t outputs, int side, int pad = 0,
                 int stride = 1, int64_t groups = 1) {
    ConvSpec conv;
    const int64_t inputs = x.image.channels / groups;
    conv.weights =
        Random(DataType::kInt8, {outputs, side, side, inputs}, Layout::kOhwi);
    const float scale =
        0.01F / std::sqrt(static_cast<float>(inputs * side * side));
    conv.weights->info.quantization.scales.assign(outputs, scale);
    if (OneIn(8)) {
      // The first filter is dead.
      conv.wide_bias.resize(outputs);
      const int bits = Pick({24, 28, 31, 31});
      conv.wide_bias[0] = std::ldexp(Pick({-1, 1}), bits);
      conv.weights->info.quantization.scales[0] =
          std::ldexp(static_cast<float>(Between(1, 200)), -1 - bits);
    }
    conv.window = {.strides = {stride, stride}, .pads = {pad, pad, pad, pad}};
    conv.groups = static_cast<int>(groups);
    conv.output = Quantized();
    conv.rounding = rounding_;
    const auto size = [&](int64_t input) {
      return (input + 2 * pad - side) / stride + 1;
    };
    return Add("conv", {x}, conv,
               {size(x.image.height), size(x.image.width), outputs});
  }

  Tensor AddDepthwise(const Tensor& x, int stride) {
    const int side = Pick({3, 3, 5});
    return AddConv(x, x.image.channels, side, side / 2, stride,
                   x.image.channels);
  }

  Tensor AddBinaryConv(const Tensor& x) {
    const int64_t channels = x.image.channels;
    BinaryConvSpec conv;
    conv.weights =
        Random(DataType::kBit, {channels, 3, 3, channels}, Layout::kOhwi);
    conv.window.pads = {1, 1, 1, 1};
    conv.zero_is_positive = OneIn(2);
    for (int64_t i = 0; i < channels; ++i) {
      conv.scales.push_back(static_cast<float>(Between(-999, 999)) / 9871);
      conv.offsets.push_back(static_cast<float>(Between(-999, 999)) / 997);
    }
    conv.output = Quantized();
    return Add("binary", {x}, conv, x.image);
  }

  Tensor AddMaxPool(const Tensor& x) {
    const int down = Pick({1, 3, 4, 6});
    const int across = Pick({1, 3, 4, 6});
    const int stride = Pick({1, 1, 2});
    return Add("pool", {x},
               MaxPoolSpec{.kernel = {2 * down + 1, 2 * across + 1},
                           .window = {.strides = {stride, stride},
                                      .pads = {down, across, down, across}}},
               {(x.image.height - 1) / stride + 1,
                (x.image.width - 1) / stride + 1, x.image.channels});
  }

  Tensor AddPad(const Tensor& x) {
    const std::vector<int64_t> pads =
        ShapeOf({0, {1, 1, 0}}, case_.spec.inputs[0].layout);
    return Add("pad", {x}, PadSpec{pads, pads},
               {x.image.height + 2, x.image.width + 2, x.image.channels});
  }

  // Either any table, or a clamp.
  Tensor AddTable(const Tensor& x) {
    OutputSpec output = Quantized();
    if (OneIn(2))
      return Add("table", {x}, TableSpec{Random(type_, {256}).data, output},
                 x.image);
    output.min = Lowest(type_) + Between(60, 128);
    return Add("clamp", {x}, RequantizeSpec{output}, x.image);
  }

  Tensor AddPair(Operator op, const Tensor& a, const Tensor& b) {
    return Add("pair", {a, b}, ElementwiseSpec{.op = op, .output = Quantized()},
               a.image);
  }

  // A value for each element, as a pose model weighs its heat map.
  Tensor AddConstantImage(const Tensor& x) {
    const Layout layout = case_.spec.inputs[0].layout;
    TensorView constant = Random(type_, ShapeOf({1, x.image}, layout), layout);
    constant.info.quantization = Quantized().quantization;
    return Add(
        "constant", {x},
        ElementwiseSpec{
            .op = Operator::kAdd, .constant = constant, .output = Quantized()},
        x.image);
  }

  // A function of `x` alone, of several nodes.
  Tensor AddFunction(const Tensor& x) {
    if (OneIn(2))
      return AddPair(Pick({Operator::kMultiply, Operator::kSubtract}), x,
                     AddTable(x));
    const Tensor real =
        Add("dequantize", {x}, DequantizeSpec{PickFloat(), {}}, x.image);
    const Tensor gate =
        Add("activate", {real},
            ActivateSpec{Pick({Activation::kRelu6, Activation::kHardSwish})},
            x.image);
    const Tensor product =
        Add("product", {real, gate}, ElementwiseSpec{.op = Operator::kMultiply},
            x.image);
    return Add("quantize", {product}, QuantizeSpec{.output = Quantized()},
               x.image);
  }

  Tensor AddBatchNorm(const Tensor& x) {
    const Layout layout = case_.spec.inputs[0].layout;
    Tensor real =
        Add("dequantize", {x}, DequantizeSpec{DataType::kFloat32, {}}, x.image);
    for (const Operator op : {Operator::kMultiply, Operator::kAdd}) {
      const TensorView terms =
          Random(DataType::kFloat32,
                 ShapeOf({1, {1, 1, x.image.channels}}, layout), layout);
      // The top byte of each float, which is then from 1/2 to 2 in magnitude.
      std::vector<uint8_t>& bytes = *case_.storage.back();
      for (size_t i = 3; i < bytes.size(); i += 4)
        bytes[i] = Pick({0x3F, 0xBF});
      real = Add("by_channel", {real},
                 ElementwiseSpec{.op = op, .constant = terms}, x.image);
    }
    return Add("quantize", {real}, QuantizeSpec{.output = Quantized()},
               x.image);
  }

  // Scales each channel by a function of the means, which are taken in floats.
  Tensor AddExcitation(const Tensor& x) {
    const ImageShape pixel = {1, 1, x.image.channels};
    const int first = ChannelAxis(case_.spec.inputs[0]) == 1 ? 2 : 1;
    const Tensor real =
        Add("dequantize", {x}, DequantizeSpec{DataType::kFloat32, {}}, x.image);
    const Tensor mean =
        Add("mean", {real},
            MeanSpec{.axes = {first, first + 1}, .keep_axes = true}, pixel);
    const Tensor squeezed =
        Add("quantize", {mean}, QuantizeSpec{.output = Quantized()}, pixel);
    return AddPair(Operator::kMultiply, x,
                   AddConv(squeezed, pixel.channels, 1));
  }

  Tensor AddSlice(const Tensor& x) {
    const int channels = static_cast<int>(x.image.channels);
    const int first = OneIn(2) ? channels / 2 : Between(0, channels - 1);
    ImageShape image = x.image;
    image.channels = OneIn(2) ? channels - first : Between(1, channels - first);
    return Add("slice", {x}, SliceSpec{InOrder({0, 0, first}), InOrder(image)},
               image);
  }

  // Splits the channels in two axes, puts the axes in any order, and makes an
  // image of them again.
  Tensor AddShuffle(const Tensor& x) {
    const Layout layout = case_.spec.inputs[0].layout;
    const int64_t groups = std::gcd(x.image.channels, Pick({2, 3, 4, 8}));
    std::vector<int64_t> sizes = InOrder(x.image);
    const auto channels =
        layout == Layout::kNchw ? sizes.begin() : sizes.end() - 1;
    *channels /= groups;
    const auto split = static_cast<int>(channels - sizes.begin()) + 1;
    sizes.insert(channels, groups);
    std::vector<int32_t> order = {0, 1, 2, 3, 4};
    std::swap(order[split], order[split + 1]);
    if (OneIn(2)) std::swap(order[Between(1, 4)], order[Between(1, 4)]);
    const Tensor first = Add("reshape", {x}, ReshapeSpec{sizes}, x.image);
    const Tensor moved =
        Add("transpose", {first}, TransposeSpec{order}, x.image);
    const Tensor last =
        Add("reshape", {moved}, ReshapeSpec{InOrder(x.image), layout}, x.image);
    if (OneIn(3)) return AddSlice(last);
    return OneIn(2) ? AddTable(last) : last;
  }

  // As a decoder does: to twice the size, and then to another scale.
  Tensor AddUpsampling(const Tensor& x) {
    constexpr int64_t kMaxPixels = 400;
    if (x.image.pixels() > kMaxPixels) return AddTable(x);
    const ImageShape image = {2 * x.image.height, 2 * x.image.width,
                              x.image.channels};
    return AddTable(
        Add("resize", {x}, ResizeSpec{{image.height, image.width}}, image));
  }

  Tensor AddConcatenation(const Tensor& x) {
    std::vector<Tensor> parts = {OneIn(2) ? x : AddSlice(x)};
    for (int i = Between(1, 3); i > 0; --i) {
      const Tensor last = parts.back();
      parts.push_back(OneIn(6) ? last : AddConv(last, Channels(), 1));
      if (OneIn(3)) parts.back() = AddTable(parts.back());
    }
    ImageShape image = x.image;
    image.channels = 0;
    for (const Tensor& part : parts) image.channels += part.image.channels;
    ConcatenateSpec joined = {ChannelAxis(case_.spec.inputs[0])};
    if (OneIn(2)) return Add("concatenate", parts, joined, image);
    joined.output = Quantized();
    joined.output.quantization.scales = {0.06F};
    return AddTable(Add("concatenate", parts, joined, image));
  }

  const DataType type_;
  const Rounding rounding_;
  RandomCase case_;
  std::vector<Tensor> tensors_;
};

}  // namespace

RandomCase RandomNetwork(std::mt19937& rng, int side) {
  return NetworkGenerator(rng, side).Draw();
}

}  // namespace qconv::testing
