#include "engine/ops/conv/conv.h"

#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/spec.h"
#include "engine/model/model.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

class ConvCheckTest : public SpecTest {
 protected:
  absl::StatusOr<Model> Create() const {
    return Model::Create(SingleLayerModel(input_, conv_), limits_);
  }
  absl::Status Check() const { return Create().status(); }
  Int8Conv Checked() const {
    return std::get<Int8Conv>(Create().value().operations.front().layer);
  }
  TensorView Bias(std::vector<uint8_t> bytes) {
    return Tensor(Info({2}, Layout::kUnspecified, DataType::kInt32),
                  std::move(bytes));
  }

  TensorInfo input_ = Info({1, 4, 4, 3});
  ConvSpec conv_ = Conv(2, 3, 3);
  Limits limits_;
};

TEST_F(ConvCheckTest, ExplicitDefaultsPass) {
  conv_.window = {{1, 1}, {1, 1}, {0, 0, 0, 0}, AutoPad::kSameUpper};
  conv_.groups = 1;
  conv_.rounding = Rounding::kOnnxRuntime;
  conv_.output.data_type = DataType::kInt32;
  conv_.output.quantization = {{1}, {0}, {}};
  EXPECT_EQ(Check(), absl::OkStatus());
}

TEST_F(ConvCheckTest, ASingleLayersErrorsHaveNoPrefix) {
  conv_.weights->data = conv_.weights->data.first(5);
  EXPECT_EQ(Check().message(),
            "conv.weights.data has 5 bytes; expected 54 for INT8 of shape "
            "[2, 3, 3, 3]");
}

TEST_F(ConvCheckTest, RefusesWhatAWideOutputWouldIgnore) {
  conv_.output.data_type = DataType::kInt32;
  const ConvSpec valid = conv_;
  conv_.output.max = 5;
  EXPECT_THAT(Check(), IsInvalid("conv.output.max is 5"));
  conv_ = valid;
  conv_.output.quantization.zero_points = {3};
  EXPECT_THAT(Check(),
              IsInvalid("conv.output.quantization.zero_points[0] is 3"));
  conv_ = valid;
  conv_.rounding = Rounding::kMnn;
  EXPECT_THAT(Check(), IsInvalid("conv.rounding is MNN"));
  conv_ = valid;
  conv_.shifts = {1};
  EXPECT_THAT(Check(), IsInvalid("conv.shifts"));
  conv_ = valid;
  conv_.activation = Activation::kRelu6;
  EXPECT_THAT(Check(), IsInvalid("conv.activation is RELU6"));
  conv_.activation = Activation::kRelu;
  conv_.output.data_type = DataType::kInt16;
  EXPECT_THAT(Check(), IsInvalid("conv.activation is RELU"));
}

TEST_F(ConvCheckTest, RefusesWrongTypes) {
  conv_.output.data_type = DataType::kBit;
  EXPECT_THAT(Check(), IsInvalid("conv.output.data_type is BIT"));
  conv_ = Conv(2, 3, 3);
  conv_.bias = Filled(Info({2}, Layout::kUnspecified, DataType::kFloat32));
  EXPECT_THAT(Check(), IsInvalid("conv.bias.data_type is FLOAT32"));
  conv_.weights = Filled(Info({2, 3, 3, 3}, Layout::kOhwi, DataType::kInt16));
  EXPECT_THAT(Check(), IsInvalid("conv.weights.data_type is INT16"));
  input_.data_type = DataType::kInt32;
  EXPECT_THAT(Check(), IsInvalid("input.data_type is INT32"));
}

TEST_F(ConvCheckTest, RefusesPerChannelActivations) {
  conv_.output.quantization.zero_points = {1, 2};
  EXPECT_THAT(Check(), IsInvalid("conv.output.quantization.zero_points"));
  input_.quantization.scales = {1, 2, 3};
  EXPECT_THAT(Check(), IsInvalid("input.quantization.scales is [1, 2, 3]"));
}

TEST_F(ConvCheckTest, ABiasMayStateOnlyItsImpliedQuantization) {
  input_.quantization.scales = {0.1F};
  conv_.weights->info.quantization.scales = {0.3F, 0.7F};
  conv_.bias = Bias(std::vector<uint8_t>(8));
  Quantization& stated = conv_.bias->info.quantization;
  stated = {{0.03F, 0.07F}, {0}, {}};
  EXPECT_EQ(Check(), absl::OkStatus());
  stated.scales = {0.03F, 0.08F};
  EXPECT_THAT(Check(), IsInvalid("conv.bias.quantization.scales[1] is 0.08"));
  stated = {{}, {1}, {}};
  EXPECT_THAT(Check(), IsInvalid("conv.bias.quantization.zero_points"));
}

TEST_F(ConvCheckTest, RefusesFactorsThatAreNotFinite) {
  input_.quantization.scales = {1e30F};
  EXPECT_EQ(Check(), absl::OkStatus());
  conv_.rounding = Rounding::kMegEngine;
  EXPECT_THAT(Check(), IsInvalid("MEGENGINE"));
  conv_.rounding = Rounding::kGemmlowp;
  conv_.output.quantization.scales = {1e-30F};
  EXPECT_THAT(Check(), IsInvalid("finite"));
}

TEST_F(ConvCheckTest, ChecksExplicitFactors) {
  conv_.rounding = Rounding::kTfliteSingle;
  conv_.multipliers = {7};
  conv_.shifts = {-31, 30};
  EXPECT_THAT(Checked().requantization.multipliers, ElementsAre(7, 7));
  conv_.shifts = {0, 31};
  EXPECT_THAT(Check(), IsInvalid("conv.shifts[1] is 31; expected -31 to 30"));
  conv_.multipliers = {-1};
  EXPECT_THAT(Check(), IsInvalid("conv.multipliers[0] is -1"));
  conv_.multipliers = {1, 2, 3};
  EXPECT_THAT(Check(), IsInvalid("conv.multipliers has 3 values"));
}

TEST(FixedPointTest, RoundsAndSaturates) {
  EXPECT_EQ(ToFixedPoint(0.75), (FixedPoint{3 << 29, 0}));
  EXPECT_EQ(ToFixedPoint(1 - 0x1p-33), (FixedPoint{1 << 30, 1}));
  EXPECT_EQ(ToFixedPoint(0x1p-32), (FixedPoint{1 << 30, -31}));
  EXPECT_EQ(ToFixedPoint(0x1p-33), (FixedPoint{0, 0}));
  EXPECT_EQ(ToFixedPoint(0x1p30), (FixedPoint{0x7fffffff, 30}));
}

TEST_F(ConvCheckTest, Relu6BecomesAClamp) {
  conv_.activation = Activation::kRelu6;
  EXPECT_THAT(Check(), IsInvalid("conv.output.quantization.scales"));
  conv_.output.quantization = {{4}, {-10}, {}};
  const Requantization stage = Checked().requantization;
  EXPECT_EQ(stage.activation, Activation::kNone);
  EXPECT_EQ(stage.range.min, -10);
  EXPECT_EQ(stage.range.max, -8);
  conv_.output.quantization.scales = {1e-30F};
  EXPECT_EQ(Checked().requantization.range.max, 127);
}

TEST_F(ConvCheckTest, RefusesAClampThatLeavesNoValue) {
  conv_.output.min = 128;
  EXPECT_THAT(Check(), IsInvalid("conv.output.min is 128"));
  conv_.output.min = 7;
  conv_.output.quantization.scales = {1};
  conv_.activation = Activation::kRelu6;
  EXPECT_THAT(Check(), IsInvalid("conv.output.min is 7"));
  conv_.output.min.reset();
  conv_.output.max = -1;
  EXPECT_THAT(Check(), IsInvalid("conv.output.max is -1"));
}

TEST_F(ConvCheckTest, EnforcesLimits) {
  // The weights, 3 tables of 2 channels, and the input's description.
  limits_.model_bytes = 54 + 3 * 8 + sizeof(TensorInfo) + 5 + 32;
  EXPECT_EQ(Check(), absl::OkStatus());
  --limits_.model_bytes;
  EXPECT_THAT(Check(), IsPastLimit("max_model_bytes"));
  conv_.window.dilations = {1, kMaxWindowValue + 1};
  EXPECT_THAT(Check(), IsPastLimit("conv.window.dilations"));
  conv_ = Conv(1, 1, 3);
  conv_.weights = Filled(Info({1, kMaxWindowValue + 1, 1, 3}, Layout::kOhwi));
  EXPECT_THAT(Check(), IsPastLimit("max_window_value"));
  conv_ = Conv(kMaxChannels + 1, 1, 3);
  EXPECT_THAT(Check(), IsPastLimit("max_channel_count"));
}

}  // namespace
}  // namespace qconv::testing
