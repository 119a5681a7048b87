#include "engine/passes/passes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/graph/graph.h"
#include "engine/graph/selection.h"
#include "engine/graph/spec.h"
#include "engine/model/graph_lowering.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/reference_run.h"
#include "engine/ops/conv/binary_conv.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/elementwise/activate.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/elementwise/elementwise.h"
#include "engine/ops/elementwise/quantize.h"
#include "engine/ops/elementwise/table.h"
#include "engine/ops/movement/concatenate.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/movement/resize.h"
#include "engine/ops/operators.h"
#include "engine/ops/output_spec.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

constexpr int kChannels = 5;
constexpr int kZeroPoint = -3;

class PassesTest : public SpecTest {
 protected:
  PassesTest() {
    input_ = Random(Named("x", Info({2, 6, 7, kChannels})));
    input_.info.quantization = Quantized().quantization;
    spec_.inputs = {input_.info};
  }

  static OutputSpec Quantized() {
    return {.quantization = {{0.1F}, {kZeroPoint}, std::nullopt}};
  }

  TensorView Random(const TensorInfo& info) {
    std::vector<uint8_t> bytes(ByteSize(info));
    std::ranges::generate(bytes, [&] { return static_cast<uint8_t>(rng_()); });
    return Tensor(info, std::move(bytes));
  }

  ConvSpec RandomConv(int side = 1) {
    ConvSpec conv;
    conv.weights =
        Random(Info({kChannels, side, side, kChannels}, Layout::kOhwi));
    conv.weights->info.quantization.scales = {0.002F};
    conv.output = Quantized();
    return conv;
  }

  template <typename Function>
  TableSpec TableOf(Function function) {
    std::vector<uint8_t> entries(256);
    for (int i = 0; i < 256; ++i)
      entries[i] = static_cast<uint8_t>(function(i - 128));
    return {Tensor({}, std::move(entries)).data, Quantized()};
  }
  TableSpec Relu() {
    return TableOf([](int value) { return std::max(value, kZeroPoint); });
  }

  void Add(const std::string& output, std::vector<std::string> inputs,
           LayerSpec layer) {
    spec_.nodes.push_back({"", std::move(inputs), output, std::move(layer)});
    spec_.outputs = {output};
  }
  void AddSum(const std::string& output, std::vector<std::string> inputs) {
    Add(output, std::move(inputs),
        ElementwiseSpec{.op = Operator::kAdd, .output = Quantized()});
  }

  // The nodes of each operation. Checks that the outputs are those of the nodes
  // run one by one.
  std::vector<std::string> Operations() {
    const Model fused = Model::Create(spec_, {}).value();
    const Model apart = LowerGraph(*fused.source);
    const auto actual = RunReference(fused, {input_}).value();
    const auto expected = RunReference(apart, {input_}).value();
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(actual[i].data, expected[i].data) << actual[i].info.name;
    }
    std::vector<std::string> operations;
    operations.reserve(fused.operations.size());
    for (const Operation& operation : fused.operations) {
      operations.push_back(absl::StrJoin(
          operation.nodes, " ",
          [&](std::string* out, int node) { *out += fused.NodeName(node); }));
    }
    return operations;
  }

  // NOLINTNEXTLINE(bugprone-random-generator-seed): repeatable on purpose.
  std::mt19937 rng_{1};
  TensorView input_;
  ModelSpec spec_;
};

TEST_F(PassesTest, AResidualBlockBecomesItsConvolutions) {
  Add("pad", {"x"}, PadSpec{{0, 0, 2, 0}, {0, 2, 0, 0}});
  Add("a", {"pad"}, RandomConv(3));
  Add("relu", {"a"}, Relu());
  Add("b", {"relu"}, RandomConv());
  Add("shortcut", {"x"}, RandomConv());
  AddSum("sum", {"b", "shortcut"});
  Add("out", {"sum"}, Relu());
  EXPECT_THAT(Operations(),
              ElementsAre("pad a relu", "b", "shortcut", "sum out"));
}

TEST_F(PassesTest, AConvolutionWaitsForTheOtherOperand) {
  Add("a", {"x"}, RandomConv());
  Add("other", {"x"}, Relu());
  AddSum("sum", {"a", "other"});
  EXPECT_THAT(Operations(), ElementsAre("other", "a", "sum"));
}

TEST_F(PassesTest, ALayoutChangesBeforeAConvolutionAndItsReader) {
  input_.info.layout = Layout::kNchw;
  input_.info.shape = {2, kChannels, 6, 7};
  spec_.inputs = {input_.info};
  Add("a", {"x"}, RandomConv());
  AddSum("sum", {"x", "a"});
  EXPECT_THAT(Operations(), ElementsAre("", "a", "sum", ""));
}

TEST_F(PassesTest, TablesThatAreNoClampCompose) {
  Add("a", {"x"}, RandomConv());
  Add("half", {"a"}, TableOf([](int value) { return value / 2; }));
  Add("flip", {"half"}, TableOf([](int value) { return ~value; }));
  EXPECT_THAT(Operations(), ElementsAre("a", "half flip"));
}

TEST_F(PassesTest, ATableGoesBeforeAnUpsampling) {
  Add("a", {"x"}, RandomConv());
  Add("half", {"a"}, TableOf([](int value) { return value / 2; }));
  Add("large", {"half"}, ResizeSpec{{12, 14}});
  Add("flip", {"large"}, TableOf([](int value) { return ~value; }));
  EXPECT_THAT(Operations(), ElementsAre("a", "half flip", "large"));
  spec_.outputs = {"flip", "large"};
  EXPECT_THAT(Operations(), ElementsAre("a", "half", "large", "flip"));
  spec_.outputs = {"flip"};
  spec_.nodes[2].layer = ResizeSpec{{3, 3}};
  EXPECT_THAT(Operations(), ElementsAre("a", "half", "large", "flip"));
}

TEST_F(PassesTest, AConcatenationsTablesJoinThoseBefore) {
  Add("a", {"x"}, RandomConv());
  Add("half", {"a"}, TableOf([](int value) { return value / 2; }));
  Add("b", {"x"}, RandomConv());
  ConcatenateSpec spec = {.axis = 3, .output = Quantized()};
  spec.output.quantization.scales = {0.3F};
  Add("all", {"half", "b", "x"}, spec);
  EXPECT_THAT(Operations(),
              ElementsAre("all", "a", "half all", "b", "all", "all"));
}

TEST_F(PassesTest, AClampOutsideTheConvolutionsRangeStays) {
  ConvSpec conv = RandomConv();
  conv.output.max = -20;
  Add("a", {"x"}, conv);
  Add("relu", {"a"}, Relu());
  EXPECT_THAT(Operations(), ElementsAre("a", "relu"));
}

TEST_F(PassesTest, ATensorWithAnotherReaderStays) {
  Add("a", {"x"}, RandomConv());
  Add("relu", {"a"}, Relu());
  Add("b", {"a"}, RandomConv());
  AddSum("sum", {"relu", "b"});
  EXPECT_THAT(Operations(), ElementsAre("a", "relu", "b", "sum"));
  spec_.outputs = {"relu", "a"};
  EXPECT_THAT(Operations(), ElementsAre("a", "relu"));
}

TEST_F(PassesTest, OnlyPaddingLikeTheConvolutionsOwnFolds) {
  Add("pad", {"x"}, PadSpec{{0, 1, 1, 0}, {0, 1, 1, 0}, kZeroPoint + 1});
  Add("a", {"pad"}, RandomConv(3));
  EXPECT_THAT(Operations(), ElementsAre("pad", "a"));

  std::get<PadSpec>(spec_.nodes[0].layer).value = kZeroPoint;
  EXPECT_THAT(Operations(), ElementsAre("pad a"));
  std::get<ConvSpec>(spec_.nodes[1].layer).window.auto_pad =
      AutoPad::kSameUpper;
  EXPECT_THAT(Operations(), ElementsAre("pad", "a"));
}

TEST_F(PassesTest, PaddingBecomesABinaryPadMode) {
  for (const int value : {kZeroPoint - 1, kZeroPoint, kZeroPoint + 1}) {
    for (const bool zero_is_positive : {false, true}) {
      BinaryConvSpec conv;
      conv.weights =
          Random(Info({4, 3, 3, kChannels}, Layout::kOhwi, DataType::kBit));
      conv.zero_is_positive = zero_is_positive;
      spec_.nodes.clear();
      Add("pad", {"x"}, PadSpec{{0, 1, 0, 0}, {0, 1, 2, 0}, value});
      Add("a", {"pad"}, conv);
      EXPECT_THAT(Operations(), ElementsAre("", "pad a"));
      // Its own padding counts as nothing, which no input does.
      std::get<BinaryConvSpec>(spec_.nodes[1].layer).window.pads = {1, 0, 0, 0};
      EXPECT_THAT(Operations(), ElementsAre("pad", "", "a"));
    }
  }
}

TEST_F(PassesTest, AFunctionOfOneTensorBecomesOneTable) {
  Add("real", {"x"}, DequantizeSpec{});
  Add("gate", {"real"}, ActivateSpec{Activation::kSigmoid});
  Add("silu", {"real", "gate"}, ElementwiseSpec{.op = Operator::kMultiply});
  OutputSpec output = Quantized();
  output.data_type = DataType::kUint8;
  output.quantization.zero_points = {7};
  Add("y", {"silu"}, QuantizeSpec{.output = output});
  EXPECT_THAT(Operations(), ElementsAre("real gate silu y"));
  output.quantization.scales = {1, 2, 3, 4, 5};
  output.quantization.zero_points.assign(5, 7);
  spec_.nodes.back().layer = QuantizeSpec{.output = output};
  EXPECT_THAT(Operations(), ElementsAre("real", "gate", "silu", "y"));
}

// Every dot product, on channels whose values come near many ties.
TEST_F(PassesTest, ABinaryLayerLosesItsDivisionAndNoByte) {
  constexpr int kDepth = 256;
  constexpr int kOutputs = 64;
  std::vector<uint8_t> ramp((kDepth + 1) * kDepth, 0x80);
  for (int pixel = 0; pixel <= kDepth; ++pixel)
    std::fill_n(ramp.begin() + pixel * kDepth, pixel, 1);
  input_ = Tensor(Named("x", Info({1, 1, kDepth + 1, kDepth})), ramp);
  spec_.inputs = {input_.info};
  int folded = 0;
  for (int trial = 0; trial < 20; ++trial) {
    BinaryConvSpec conv;
    conv.weights =
        Tensor(Info({kOutputs, 1, 1, kDepth}, Layout::kOhwi, DataType::kBit),
               std::vector<uint8_t>(kOutputs * kDepth / 8, 0xFF));
    std::uniform_real_distribution<float> real(-0.1F, 0.1F);
    for (int channel = 0; channel < kOutputs; ++channel) {
      const bool ties = trial % 4 == 0;
      conv.scales.push_back(ties ? 0.025F : real(rng_));
      conv.offsets.push_back(ties ? 0 : 20 * real(rng_));
    }
    conv.output = Quantized();
    conv.output.data_type = DataType::kInt8;
    spec_.nodes.clear();
    Add("y", {"x"}, conv);
    EXPECT_THAT(Operations(), ElementsAre("", "y"));
    const Model model = Model::Create(spec_, {}).value();
    if (std::get<BinaryConv>(model.operations[1].layer).output_scale == 1)
      ++folded;
  }
  EXPECT_GE(folded, 14);
}

// The dot products sweep across a step of the output, or miss it.
TEST_F(PassesTest, DeadChannelsGetSmallBiases) {
  std::vector<uint8_t> values(256);
  std::iota(values.begin(), values.end(), 0);
  const std::vector inputs = {Tensor(Info({1, 1, 256, 1}), values)};
  for (int i = 0; i < 200; ++i) {
    const double bias = std::ldexp(i % 2 == 0 ? 1 : -1, 24 + i % 7);
    const double tie = bias + static_cast<double>(rng_() % 50'000) - 25'000;
    ConvSpec conv = Conv(1, 1, 1, 127);
    conv.wide_bias = {bias};
    conv.output.quantization.scales = {static_cast<float>(
        std::abs(tie) / (static_cast<double>(rng_() % 100) + 0.5))};
    conv.rounding = i % 4 < 2 ? Rounding::kGemmlowp : Rounding::kTfliteSingle;
    Graph graph =
        Graph::Create(SingleLayerModel(inputs[0].info, conv), {}).value();
    const Model before = LowerGraph(graph);
    RunPasses(AllPasses(), graph);
    const Model after = LowerGraph(graph);
    ASSERT_EQ(RunReference(after, inputs).value()[0].data,
              RunReference(before, inputs).value()[0].data)
        << i;
    ASSERT_LT(
        std::abs(
            std::get<Int8Conv>(after.operations[0].layer).bias.per_channel[0]),
        1 << 22)
        << i;
  }
}

// The parameter is an index into AllPasses(). One past them stands for them
// all.
class EachPassTest : public ::testing::TestWithParam<size_t> {};

TEST_P(EachPassTest, KeepsTheBytesOfRandomNetworks) {
  std::span<const Pass> passes = AllPasses();
  if (GetParam() < passes.size()) passes = passes.subspan(GetParam(), 1);
  const auto outline = [](const Model& model) {
    std::vector<std::tuple<std::vector<int>, DataType, float>> operations;
    for (const Operation& operation : model.operations) {
      const auto* const binary = std::get_if<BinaryConv>(&operation.layer);
      operations.emplace_back(operation.nodes,
                              model.values[operation.output].data_type,
                              binary == nullptr ? 0 : binary->output_scale);
    }
    return operations;
  };
  std::mt19937 rng(GTEST_FLAG_GET(random_seed));
  int rewritten = 0;
  for (int trial = 0; trial < 150; ++trial) {
    const RandomCase test = RandomNetwork(rng, 5);
    Graph graph = Graph::Create(test.spec, {}).value();
    const Model before = LowerGraph(graph);
    const size_t nodes_before = graph.nodes.size();
    RunPasses(passes, graph);
    const Model after = LowerGraph(graph);
    if (graph.nodes.size() != nodes_before || outline(before) != outline(after))
      ++rewritten;
    const auto expected = RunReference(before, test.inputs).value();
    const auto actual = RunReference(after, test.inputs).value();
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(actual[i].data, expected[i].data) << test.description;
    }
  }
  EXPECT_GE(rewritten, 5);
}

INSTANTIATE_TEST_SUITE_P(Passes, EachPassTest,
                         ::testing::Range(size_t{0}, AllPasses().size() + 1),
                         [](const auto& info) {
                           return std::string(info.param < AllPasses().size()
                                                  ? AllPasses()[info.param].name
                                                  : "all");
                         });

}  // namespace
}  // namespace qconv::testing
