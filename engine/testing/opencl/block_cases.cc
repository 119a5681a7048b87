#include "engine/testing/opencl/block_cases.h"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/ops/operators.h"
#include "kernels/layers/types.h"

namespace qconv::opencl {

using ::qconv::testing::RandomCase;

namespace {

// Builds a model whose tensors all have the same scale.
class Builder {
 public:
  explicit Builder(std::mt19937& rng) : rng_(rng) {}

  OutputSpec Bytes(std::optional<DataType> type = std::nullopt) {
    if (!type)
      type = Draw(rng_, 0, 1) == 0 ? DataType::kInt8 : DataType::kUint8;
    const int lowest = type == DataType::kInt8 ? -128 : 0;
    OutputSpec output = {
        .data_type = *type,
        .quantization = {{0.1F}, {lowest + Draw(rng_, 60, 190)}, std::nullopt}};
    if (Draw(rng_, 0, 2) == 0) output.min = lowest + 50;
    return output;
  }

  // Returns its name.
  std::string AddInput(const Dimensions& dimensions, Layout layout,
                       const OutputSpec& format) {
    const TensorInfo info = {.name = absl::StrCat("input", test_.inputs.size()),
                             .data_type = format.data_type,
                             .shape = ShapeOf(dimensions, layout),
                             .layout = layout,
                             .quantization = format.quantization};
    absl::StrAppend(&test_.description, absl::StrJoin(info.shape, "x"), "; ");
    test_.spec.inputs.push_back(info);
    test_.inputs.push_back(Random(info));
    return info.name;
  }

  std::string Add(std::vector<std::string> inputs, LayerSpec layer) {
    const std::string name = absl::StrCat("node", test_.spec.nodes.size());
    test_.spec.nodes.push_back({.inputs = std::move(inputs),
                                .output = name,
                                .layer = std::move(layer)});
    return name;
  }

  // `shape` is that of the weights.
  std::string AddConv(const std::string& input,
                      const std::vector<int64_t>& shape,
                      const OutputSpec& output, WindowSpec window = {},
                      int groups = 1) {
    ConvSpec conv;
    conv.weights = Random({.data_type = DataType::kInt8,
                           .shape = shape,
                           .layout = Layout::kOhwi});
    const auto depth = static_cast<float>(shape[1] * shape[2] * shape[3]);
    for (int64_t channel = 0; channel < shape[0]; ++channel) {
      conv.weights->info.quantization.scales.push_back(
          static_cast<float>(Draw(rng_, 40, 120)) * 1e-4F / std::sqrt(depth));
    }
    absl::StrAppend(&test_.description, absl::StrJoin(shape, "x"), " by ",
                    absl::StrJoin(window.strides, ","), "; ");
    conv.window = std::move(window);
    conv.groups = groups;
    conv.output = output;
    conv.rounding =
        Draw(rng_, 0, 1) == 0 ? Rounding::kOnnxRuntime : Rounding::kGemmlowp;
    return Add({input}, std::move(conv));
  }

  WindowSpec Window(int most_stride) {
    return {.strides = {Draw(rng_, 1, most_stride), Draw(rng_, 1, most_stride)},
            .pads = {Draw(rng_, 0, 3), Draw(rng_, 0, 3), Draw(rng_, 0, 3),
                     Draw(rng_, 0, 3)}};
  }

  // After the last node.
  void MaybeAddTable() {
    if (Draw(rng_, 0, 2) == 0) test_ = WithTable(rng_, std::move(test_));
  }

  RandomCase Finish(std::vector<std::string> outputs) {
    test_.spec.outputs = std::move(outputs);
    return std::move(test_);
  }

 private:
  TensorView Random(TensorInfo info) {
    auto& bytes = *test_.storage.emplace_back(
        std::make_unique<std::vector<uint8_t>>(ByteSize(info)));
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(rng_());
    if (info.data_type != DataType::kFloat32) return {std::move(info), bytes};
    for (size_t i = 0; i < bytes.size(); i += sizeof(float)) {
      // Many are near a tie.
      float value = static_cast<float>(Draw(rng_, -400, 400)) * 0.05F;
      if (bytes[i] == 0) value = std::numeric_limits<float>::quiet_NaN();
      if (bytes[i] == 1) value *= std::numeric_limits<float>::max();
      std::memcpy(&bytes[i], &value, sizeof(value));
    }
    return {std::move(info), bytes};
  }

  std::mt19937& rng_;
  RandomCase test_;
};

}  // namespace

RandomCase WithTable(std::mt19937& rng, RandomCase test) {
  auto& entries =
      *test.storage.emplace_back(std::make_unique<std::vector<uint8_t>>(256));
  for (uint8_t& entry : entries) entry = static_cast<uint8_t>(rng());
  const OutputSpec output = {
      .data_type = Draw(rng, 0, 1) == 0 ? DataType::kInt8 : DataType::kUint8,
      .quantization = {{0.1F}, {Draw(rng, 0, 100)}, std::nullopt}};
  std::string& last = test.spec.nodes.back().output;
  const std::string name = std::exchange(last, last + " before its table");
  test.spec.nodes.push_back(
      {.inputs = {last}, .output = name, .layer = TableSpec{entries, output}});
  return test;
}

RandomCase GroupedCase(std::mt19937& rng) {
  const bool wide = Draw(rng, 0, 2) == 0;
  const int groups = wide ? Pick(rng, {2, 3, 7}) : Pick(rng, {3, 13, 35, 58});
  const int inputs =
      wide ? Pick(rng, {6, 16, 24, 64}) : Pick(rng, {1, 3, 4, 8, 12});
  const int outputs =
      wide ? Pick(rng, {16, 24, 32, 64, 96}) : Pick(rng, {1, 3, 4, 8});
  const bool pointwise = Draw(rng, 0, 4) == 0;
  const int side = pointwise ? 1 : 3;
  Builder model(rng);
  const std::string x = model.AddInput(
      {Draw(rng, 1, 3),
       {Draw(rng, 5, 20), Draw(rng, 5, 20), int64_t{groups} * inputs}},
      Layout::kNhwc, model.Bytes());
  return model.Finish({model.AddConv(
      x, {int64_t{groups} * outputs, Draw(rng, 1, side), side, inputs},
      model.Bytes(), pointwise ? WindowSpec{} : model.Window(2), groups)});
}

RandomCase ExpansionCase(std::mt19937& rng) {
  const int inputs = Pick(rng, {8, 16, 24, 40, 96, 192});
  const int channels = Pick(rng, {4, 32, 72, 144});
  Builder model(rng);
  std::string x = model.AddInput({Pick(rng, {1, 3, inputs < 40 ? 40 : 2}),
                                  {Draw(rng, 5, 30), Draw(rng, 5, 30), inputs}},
                                 Layout::kNhwc, model.Bytes());
  x = model.AddConv(x, {channels, 1, 1, inputs}, model.Bytes());
  model.MaybeAddTable();
  x = model.AddConv(
      x, {channels, Pick(rng, {1, 2, 3, 3, 4, 5, 5}), Draw(rng, 1, 5), 1},
      model.Bytes(), model.Window(2), channels);
  model.MaybeAddTable();
  return model.Finish({x});
}

RandomCase BottleneckCase(std::mt19937& rng) {
  // With the most pixels, work groups take several tiles each.
  const bool many = Draw(rng, 0, 5) == 0;
  const int inputs = many ? 64 : Pick(rng, {64, 128, 256, 512});
  const int channels = many ? 128 : Pick(rng, {128, 256, 384, 768});
  const int outputs = many ? 64 : Pick(rng, {0, 64, 64, 128, 256});
  const int stride = Pick(rng, {1, 1, 2});
  const int batch = many ? 4 : Draw(rng, 1, 3);
  const int64_t height = many ? 101 : Draw(rng, 3, 14);
  const int64_t width = many ? 103 : Draw(rng, 3, 14);
  Builder model(rng);
  const OutputSpec wide = model.Bytes();
  std::string x =
      model.AddInput({batch, {height * stride, width * stride, inputs}},
                     Layout::kNhwc, model.Bytes());
  x = model.AddConv(x, {channels, 1, 1, inputs}, wide,
                    {.strides = {stride, stride}});
  if (channels >= 2 * inputs && Draw(rng, 0, 3) == 0) return model.Finish({x});
  const std::string shortcut =
      model.AddInput({batch, {height, width, channels}}, Layout::kNhwc,
                     model.Bytes(wide.data_type));
  const std::string sum = model.Add(
      {x, shortcut}, ElementwiseSpec{.op = Operator::kAdd,
                                     .output = model.Bytes(wide.data_type)});
  if (outputs == 0 || channels * (inputs + outputs) > 140 << 10)
    return model.Finish({sum});
  return model.Finish(
      {sum, model.AddConv(sum, {outputs, 1, 1, channels}, model.Bytes())});
}

RandomCase StemCase(std::mt19937& rng) {
  const int inputs = Draw(rng, 2, 4);
  const int pool = Pick(rng, {0, 2, 3});
  // The input is floats, bytes in NCHW, or bytes in NHWC.
  const int form = Draw(rng, 0, pool == 0 ? 1 : 2);
  Builder model(rng);
  std::string x = model.AddInput(
      {Draw(rng, 1, 3),
       {Draw(rng, 20, 100),
        Draw(rng, 5, 20) * 4 + Pick(rng, {0, 0, 0, 1, 2, 3}), inputs}},
      form == 2 ? Layout::kNhwc : Layout::kNchw,
      form == 0 ? OutputSpec{.data_type = DataType::kFloat32} : model.Bytes());
  if (form == 0) x = model.Add({x}, QuantizeSpec{.output = model.Bytes()});
  x = model.AddConv(x,
                    {Pick(rng, {8, 24, 32, 40, 48, 64}), Draw(rng, 1, 8),
                     Draw(rng, 1, 8), inputs},
                    model.Bytes(), model.Window(4));
  if (pool > 0) {
    MaxPoolSpec max;
    max.kernel = {pool, pool};
    max.ceil_mode = Draw(rng, 0, 1) == 0;
    const int pad = Draw(rng, 0, pool - 1);
    max.window = {.strides = {2, 2},
                  .pads = {pad, Draw(rng, 0, pad), pad, pad}};
    x = model.Add({x}, max);
  }
  model.MaybeAddTable();
  return model.Finish({x});
}

}  // namespace qconv::opencl
