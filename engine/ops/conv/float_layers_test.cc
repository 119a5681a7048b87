// Float Conv, Quantize and Dequantize, from their specs to the reference's
// results.

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/spec.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/reference_run.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/elementwise/quantize.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

constexpr Layout kNoLayout = Layout::kUnspecified;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

class FloatConvTest : public SpecTest {
 protected:
  FloatConvTest() {
    conv_.weights = Floats({1, 1, 2, 1}, Layout::kOhwi, {1, -0.5});
  }

  absl::StatusOr<OwnedTensor> Output() { return RunLayer(conv_, input_); }
  absl::Status Check() { return Output().status(); }

  TensorView input_ = Floats({1, 1, 3, 1}, Layout::kNhwc, {1, 4, 2});
  ConvSpec conv_;
};

TEST_F(FloatConvTest, FlipsAddsEitherBiasAndActivates) {
  EXPECT_THAT(ValuesOf<float>(Output()), ElementsAre(-1, 3));
  conv_.flip_kernel = true;
  conv_.bias = Floats({1}, kNoLayout, {3});
  EXPECT_THAT(ValuesOf<float>(Output()), ElementsAre(6.5, 3));
  conv_.bias = Floats({1, 1, 1, 2}, Layout::kNchw, {4, 1});
  conv_.activation = Activation::kRelu6;
  conv_.output.data_type = DataType::kFloat16;
  EXPECT_THAT(ValuesOf<uint16_t>(Output()), ElementsAre(0x4600, 0x3C00));
}

TEST_F(FloatConvTest, CountsLanesButNoGroupsOfFour) {
  input_ = Filled(Info({1, 1, 3, 5}, Layout::kNhwc, DataType::kFloat16));
  conv_.weights =
      Filled(Info({17, 1, 2, 5}, Layout::kOhwi, DataType::kFloat16));
  const ModelSpec spec = SingleLayerModel(input_.info, conv_);
  EXPECT_EQ(Plan::Create(Model::Create(spec, {}).value(), {&input_, 1}, {})
                ->multiply_adds,
            2 * 2 * 32 * 5);
  EXPECT_THAT(Model::Create(spec, {.model_bytes = 17 * 2 * 5 * 4}).status(),
              IsPastLimit("conv.weights"));
}

TEST_F(FloatConvTest, RefusesWhatIsForIntegers) {
  conv_.shifts = {1};
  EXPECT_THAT(Check(), IsInvalid("conv.shifts is [1]; expected none"));
  conv_.multipliers = {1};
  EXPECT_THAT(Check(), IsInvalid("conv.multipliers is [1]; expected none"));
  conv_.rounding = Rounding::kMnn;
  EXPECT_THAT(Check(), IsInvalid("conv.rounding is MNN"));
  conv_.output.max = 6;
  EXPECT_THAT(Check(), IsInvalid("conv.output.max is 6"));
  conv_.output.quantization.scales = {2};
  EXPECT_THAT(Check(), IsInvalid("conv.output.quantization.scales[0] is 2"));
  conv_.output.data_type = DataType::kInt8;
  EXPECT_THAT(Check(), IsInvalid("conv.output.data_type is INT8"));
}

TEST_F(FloatConvTest, RefusesTensorsThatDoNotFit) {
  conv_.bias = Floats({1, 1, 3, 1}, Layout::kNhwc, {0, 0, 0});
  EXPECT_THAT(Check(), IsInvalid("conv.bias.shape: height x width is 1 x 3"));
  conv_.bias = Floats({2, 1, 2, 1}, Layout::kNhwc, {0, 0, 0, 0});
  EXPECT_THAT(Check(), IsInvalid("conv.bias.shape: the batch is 2"));
  conv_.bias = Filled(Info({1}, kNoLayout, DataType::kInt32));
  EXPECT_THAT(Check(), IsInvalid("conv.bias.data_type is INT32"));
  conv_.weights = Filled(Info({1, 1, 1, 1}, Layout::kOhwi, DataType::kFloat16));
  EXPECT_THAT(Check(), IsInvalid("conv.weights.data_type is FLOAT16"));
}

class QuantizeTest : public SpecTest {
 protected:
  QuantizeSpec quantize_ = {{DataType::kInt8, {{2}, {10}, {}}, {}, {}}, {}};
};

TEST_F(QuantizeTest, RoundsTiesToEvenThenClamps) {
  const TensorView input = Floats({6}, kNoLayout,
                                  {1, 3, -5, kInfinity, -kInfinity,
                                   std::numeric_limits<float>::quiet_NaN()});
  EXPECT_THAT(ValuesOf<int8_t>(RunLayer(quantize_, input)),
              ElementsAre(10, 12, 8, 127, -128, 10));
  quantize_.inverse_scales = {3};
  quantize_.output.min = 11;
  quantize_.output.max = 100;
  EXPECT_THAT(ValuesOf<int8_t>(RunLayer(quantize_, input)),
              ElementsAre(13, 19, 11, 100, 11, 11));
  EXPECT_THAT(RunLayer(quantize_, input)->info.quantization.scales,
              ElementsAre(2));
}

TEST_F(QuantizeTest, RoundsTiesAwayOnRequest) {
  quantize_.ties_away = true;
  const TensorView input = Floats({4}, kNoLayout, {1, 3, -5, 0.99999994F});
  EXPECT_THAT(ValuesOf<int8_t>(RunLayer(quantize_, input)),
              ElementsAre(11, 12, 7, 10));
}

TEST_F(QuantizeTest, KeepsTheShapeAndStatesTheChannelAxis) {
  quantize_.output.quantization.scales = {1, 2};
  const std::vector<float> values = {4, 8, 12, 16};
  const OwnedTensor last =
      RunLayer(quantize_, Floats({2, 1, 1, 1, 2}, kNoLayout, values)).value();
  EXPECT_THAT(last.info.shape, ElementsAre(2, 1, 1, 1, 2));
  EXPECT_EQ(last.info.quantization.axis, 4);
  EXPECT_THAT(last.data, ElementsAre(14, 14, 22, 18));
  const OwnedTensor planar =
      RunLayer(quantize_, Floats({1, 2, 1, 2}, Layout::kNchw, values)).value();
  EXPECT_EQ(planar.info.quantization.axis, 1);
  EXPECT_THAT(planar.data, ElementsAre(14, 18, 16, 18));

  for (TensorView quantized : {last.view(), planar.view()}) {
    quantized.info.name.clear();
    EXPECT_EQ(ValuesOf<float>(RunLayer(DequantizeSpec{}, quantized)), values);
  }
}

TEST_F(QuantizeTest, DequantizeMayReplaceTheInputsQuantization) {
  TensorView input = Tensor(Info({1, 2}, kNoLayout), {0xFF, 3});
  input.info.quantization = {{0.5}, {1}, {}};
  EXPECT_THAT(ValuesOf<float>(RunLayer(DequantizeSpec{}, input)),
              ElementsAre(-1, 1));
  EXPECT_THAT(ValuesOf<uint16_t>(RunLayer(
                  DequantizeSpec{DataType::kFloat16, {{2}, {}, {}}}, input)),
              ElementsAre(0xC000, 0x4600));
}

TEST_F(QuantizeTest, RefusesWrongFields) {
  const TensorView floats = Floats({1, 2}, kNoLayout, {0, 0});
  const TensorView bytes = Filled(Info({1, 2}, kNoLayout));
  const auto check = [&] { return RunLayer(quantize_, floats).status(); };
  quantize_.inverse_scales = {1, 0};
  EXPECT_THAT(check(), IsInvalid("quantize.inverse_scales[1] is 0"));
  quantize_.inverse_scales = {1, 1, 1};
  EXPECT_THAT(check(), IsInvalid("quantize.inverse_scales has 3 values"));
  quantize_.output.min = 128;
  EXPECT_THAT(check(), IsInvalid("quantize.output.min is 128"));
  quantize_.output.quantization = {{1, 2}, {}, 0};
  EXPECT_THAT(check(), IsInvalid("quantize.output.quantization.axis is 0"));
  quantize_.output.data_type = DataType::kUnspecified;
  EXPECT_THAT(check(), IsInvalid("quantize.output.data_type is unset"));
  EXPECT_THAT(RunLayer(quantize_, bytes).status(),
              IsInvalid("input.data_type is INT8"));

  EXPECT_THAT(RunLayer(DequantizeSpec{}, floats).status(),
              IsInvalid("input.data_type is FLOAT32"));
  EXPECT_THAT(RunLayer(DequantizeSpec{DataType::kInt32, {}}, bytes).status(),
              IsInvalid("dequantize.data_type is INT32"));
  EXPECT_THAT(RunLayer(DequantizeSpec{{}, {{}, {200}, {}}}, bytes).status(),
              IsInvalid("dequantize.quantization.zero_points[0] is 200"));
}

}  // namespace

}  // namespace qconv::testing
