// BinaryConv, from its spec to the reference's result.

#include "engine/ops/conv/binary_conv.h"

#include <cstdint>
#include <limits>
#include <random>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/spec.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/reference_run.h"
#include "engine/ops/conv/binary_weights.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

constexpr DataType kBit = DataType::kBit;

bool BitAt(const TensorView& tensor, int64_t index) {
  const int64_t shift =
      tensor.info.bit_order == BitOrder::kMsbFirst ? 7 - index % 8 : index % 8;
  return (tensor.data[index / 8] >> shift & 1) != 0;
}

class BinaryConvTest : public SpecTest {
 protected:
  // Every weight is +1.
  BinaryConvSpec Ones(int outputs, int width, int inputs,
                      DataType output_type = DataType::kUnspecified) {
    BinaryConvSpec conv;
    conv.weights =
        Filled(Info({outputs, 1, width, inputs}, Layout::kOhwi, kBit), 0xFF);
    conv.output.data_type = output_type;
    return conv;
  }

  // Spare bits and the bit order are random too.
  TensorView RandomBits(const Dimensions& dimensions, Layout layout) {
    TensorInfo info = Info(ShapeOf(dimensions, layout), layout, kBit);
    info.bit_order =
        rng_() % 2 == 0 ? BitOrder::kLsbFirst : BitOrder::kMsbFirst;
    std::vector<uint8_t> bytes(ByteSize(info));
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(rng_());
    return Tensor(info, bytes);
  }

  int UpTo(int high) { return 1 + static_cast<int>(rng_() % high); }
  absl::StatusOr<OwnedTensor> Output() { return RunLayer(conv_, input_); }
  absl::Status Check() { return Output().status(); }

  std::mt19937 rng_{1};
  // +1, +1, -1.
  TensorView input_ = Tensor(Info({1, 1, 3, 1}, Layout::kNhwc, kBit), {0b011});
  BinaryConvSpec conv_ = Ones(1, 2, 1);
};

TEST_F(BinaryConvTest, PadModesGiveAPaddedTapItsValue) {
  conv_.window.pads = {0, 1, 0, 1};
  EXPECT_THAT(ValuesOf<int32_t>(Output()), ElementsAre(1, 2, 0, -1));
  conv_.pad_mode = PadMode::kMinusOne;
  EXPECT_THAT(ValuesOf<int32_t>(Output()), ElementsAre(0, 2, 0, -2));
  conv_.pad_mode = PadMode::kPlusOne;
  EXPECT_THAT(ValuesOf<int32_t>(Output()), ElementsAre(2, 2, 0, 0));
}

TEST_F(BinaryConvTest, OutputsFollowFromTheScaledSum) {
  conv_.scales = {-1.5};
  conv_.offsets = {3};
  conv_.output.data_type = DataType::kFloat32;
  EXPECT_THAT(ValuesOf<float>(Output()), ElementsAre(0, 3));
  conv_.output.data_type = kBit;
  EXPECT_THAT(Output()->data, ElementsAre(0b10));
  conv_.zero_is_positive = true;
  EXPECT_THAT(Output()->data, ElementsAre(0b11));
  conv_.output = {DataType::kUint8, {{2}, {7}, {}}, 8, {}};
  EXPECT_THAT(Output()->data, ElementsAre(8, 9));
}

TEST_F(BinaryConvTest, OnlyZeroIsPositiveMovesTheThreshold) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const TensorView floats =
      Floats({1, 1, 5, 1}, Layout::kNhwc, {1e-45F, 0.F, -0.F, -1, nan});
  TensorView bytes = Tensor(Info({1, 1, 3, 1}), {1, 0xFE, 0xFD});
  bytes.info.quantization.zero_points = {-2};
  conv_ = Ones(1, 1, 1, kBit);
  EXPECT_THAT(RunLayer(conv_, floats)->data, ElementsAre(0b00001));
  EXPECT_THAT(RunLayer(conv_, bytes)->data, ElementsAre(0b001));
  conv_.zero_is_positive = true;
  EXPECT_THAT(RunLayer(conv_, floats)->data, ElementsAre(0b00111));
  EXPECT_THAT(RunLayer(conv_, bytes)->data, ElementsAre(0b011));
}

TEST_F(BinaryConvTest, FlatBitsSurviveAnyBatchLayoutAndOrder) {
  for (int trial = 0; trial < 300; ++trial) {
    const int channels = trial % 5 == 0 ? 32 : UpTo(70);
    const Dimensions size = {UpTo(9), {UpTo(3), UpTo(3), channels}};
    input_ = RandomBits(size, trial % 2 == 0 ? Layout::kNhwc : Layout::kNchw);
    conv_ = Ones(channels, 1, 1, kBit);
    conv_.groups = channels;
    std::vector<uint8_t> expected(input_.data.size());
    for (int64_t i = 0; i < size.count * size.image.elements(); ++i) {
      if (BitAt(input_, i)) expected[i / 8] |= 1 << i % 8;
    }
    ASSERT_EQ(Output().value().data, expected) << "trial " << trial;
  }
}

TEST_F(BinaryConvTest, PacksWeightsOfEveryLayoutIntoWords) {
  for (int trial = 0; trial < 300; ++trial) {
    const Layout layout =
        std::vector{Layout::kOhwi, Layout::kOihw, Layout::kHwio}[trial % 3];
    const Dimensions size = {UpTo(20), {UpTo(4), UpTo(4), UpTo(70)}};
    const TensorView weights = RandomBits(size, layout);
    const int64_t taps = size.image.pixels();
    const int64_t inputs = size.image.channels;
    const int64_t words = (inputs + 31) / 32;
    std::vector<uint32_t> expected(size.count * taps * words);
    for (int64_t index = 0; index < size.count * taps * inputs; ++index) {
      const int64_t o = index / inputs / taps;
      const int64_t tap = index / inputs % taps;
      const int64_t i = index % inputs;
      int64_t source = index;
      if (layout == Layout::kOihw) source = (o * inputs + i) * taps + tap;
      if (layout == Layout::kHwio) source = (tap * inputs + i) * size.count + o;
      if (BitAt(weights, source))
        expected[index / inputs * words + i / 32] |= 1U << i % 32;
    }
    ASSERT_EQ(PackBinaryWeights(weights), expected) << "trial " << trial;
  }
}

TEST_F(BinaryConvTest, ConvertsOnlyWhereBytesDiffer) {
  ModelSpec spec = {{Named("x", Info({-1, -1, -1, 32}, Layout::kNhwc, kBit))},
                    {Node("x", "a", Ones(5, 1, 32, kBit)),
                     Node("a", "b", Ones(64, 1, 5, kBit))},
                    {"b"}};
  const auto operations = [&] {
    return Model::Create(spec, {}).value().operations;
  };
  EXPECT_THAT(operations(), SizeIs(2));
  spec.inputs[0].bit_order = BitOrder::kMsbFirst;
  EXPECT_THAT(operations(), SizeIs(3));
  spec.outputs.emplace_back("a");
  EXPECT_THAT(operations(), SizeIs(4));

  spec = {{Named("x", Info({-1, -1, -1, 3}))},
          {Node("x", "a", Ones(1, 1, 3)), Node("x", "b", Ones(1, 1, 3))},
          {"a", "b"}};
  EXPECT_THAT(operations(), SizeIs(3));
  std::get<BinaryConvSpec>(spec.nodes[1].layer).zero_is_positive = true;
  EXPECT_THAT(operations(), SizeIs(4));
}

TEST_F(BinaryConvTest, LimitsCountWholeWords) {
  input_ = Filled(Info({1, 1, 3, 33}));
  const Model model =
      Model::Create(SingleLayerModel(input_.info, Ones(17, 2, 33)), {}).value();
  EXPECT_EQ(Plan::Create(model, {&input_, 1}, {})->multiply_adds,
            2 * 2 * 32 * 8);
  // 1,000 bytes of weights become 32,000.
  EXPECT_THAT(
      Model::Create(SingleLayerModel(Info({1, 1, 8000, 1}), Ones(1, 8000, 1)),
                    {.model_bytes = 30'000})
          .status(),
      IsPastLimit("binary_conv.weights: the model's size"));
}

TEST_F(BinaryConvTest, RefusesWrongTensors) {
  input_ = Filled(Info({1, 1, 3, 1}, Layout::kNhwc, DataType::kInt32));
  EXPECT_THAT(Check(), IsInvalid("input.data_type is INT32"));
  input_ = Filled(Info({1, 2, 1, 3}, Layout::kNc4hw4));
  EXPECT_THAT(Check(), IsInvalid("binary_conv.weights.shape"));
  conv_ = Ones(1, 1, 2, kBit);
  EXPECT_THAT(Check(), IsInvalid("output.data_type is BIT; expected another"));
  input_.info.quantization.zero_points = {1, 2};
  EXPECT_THAT(Check(), IsInvalid("input.quantization.zero_points is [1, 2]"));
  input_.info.quantization = {};
  conv_.weights = Conv(1, 1, 2).weights;
  EXPECT_THAT(Check(), IsInvalid("binary_conv.weights.data_type is INT8"));
  conv_.weights.reset();
  EXPECT_THAT(Check(), IsInvalid("binary_conv.weights is unset"));
}

TEST_F(BinaryConvTest, RefusesWrongOutputStages) {
  conv_.scales = {1};
  EXPECT_EQ(Check(), absl::OkStatus());
  conv_.offsets = {0.5};
  EXPECT_THAT(Check(),
              IsInvalid("binary_conv.offsets[0] is 0.5; expected none"));
  conv_.output.data_type = DataType::kInt16;
  EXPECT_THAT(Check(), IsInvalid("binary_conv.output.data_type is INT16"));
  conv_.output.data_type = kBit;
  conv_.scales = {1, 2};
  EXPECT_THAT(Check(), IsInvalid("binary_conv.scales has 2 values"));
  conv_.scales = {std::numeric_limits<float>::infinity()};
  EXPECT_THAT(Check(), IsInvalid("binary_conv.scales[0] is inf"));
  conv_.output.min = 0;
  EXPECT_THAT(Check(), IsInvalid("binary_conv.output.min is 0"));
}

}  // namespace

}  // namespace qconv::testing
