#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/cpu/cpu_model.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/reference_run.h"
#include "engine/testing/cases/random_elementwise.h"
#include "engine/testing/cases/random_float_math.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/kernel_tester.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

using ::qconv::testing::ConvDraw;
using ::qconv::testing::RandomCase;
using ::qconv::testing::RandomElementwise;
using ::qconv::testing::RandomInt8Conv;
using ::qconv::testing::RandomLookup;
using ::qconv::testing::RandomUnary;
using ::qconv::testing::WithRandomFollower;

using ElementwiseTest = KernelTester;

TEST_P(ElementwiseTest, AnyOptions) {
  for (int i = 0; i < 1000; ++i)
    ASSERT_TRUE(Matches(RandomElementwise(rng_, {})));
  for (int i = 0; i < 300; ++i) {
    ASSERT_TRUE(Matches(RandomLookup(rng_, {})));
    ASSERT_TRUE(Matches(RandomUnary(rng_, {})));
  }
}

TEST_P(ElementwiseTest, EveryPairOfBytes) {
  for (const Arithmetic arithmetic :
       {Arithmetic::kOnnxRuntime, Arithmetic::kLiteRt, Arithmetic::kXnnpack}) {
    for (const Operator op :
         {Operator::kAdd, Operator::kSubtract, Operator::kMultiply}) {
      for (int i = 0; i < 12; ++i) {
        ASSERT_TRUE(Matches(testing::RandomEveryPair(rng_, arithmetic, op)));
      }
    }
  }
}

// Only a few pairs in each come near enough to a tie to fault its estimate.
TEST_P(ElementwiseTest, EveryPairOfManyLiteRtSums) {
  for (int i = 0; i < 100; ++i) {
    ASSERT_TRUE(Matches(testing::RandomEveryPair(
        rng_, Arithmetic::kLiteRt,
        i % 2 == 0 ? Operator::kAdd : Operator::kSubtract)));
  }
}

TEST_P(ElementwiseTest, InputsOfFewPlanes) {
  for (int i = 0; i < 200; ++i) {
    const bool of_several_tasks = i % 25 == 0;
    ASSERT_TRUE(Matches(RandomUnary(rng_, {.height = of_several_tasks ? 300 : 1,
                                           .width = Draw(1, 70),
                                           .group_inputs = Draw(1, 5),
                                           .layout = Layout::kNchw})));
  }
}

TEST_P(ElementwiseTest, ImagesOfSeveralTasksAndPixelsOfSeveralSpreads) {
  for (int i = 0; i < 60; ++i) {
    const ConvDraw draw = i % 2 == 0
                              ? ConvDraw{.batch = 1,
                                         .height = Draw(60, 90),
                                         .width = 61,
                                         .group_inputs = Draw(1, 9)}
                              : ConvDraw{.batch = 1,
                                         .height = 2,
                                         .width = 3,
                                         .group_inputs = Draw(1000, 9000)};
    ASSERT_TRUE(Matches(RandomElementwise(rng_, draw)));
    if (i % 5 != 0) continue;
    ASSERT_TRUE(Matches(RandomLookup(rng_, draw)));
    ASSERT_TRUE(Matches(RandomUnary(rng_, draw)));
  }
}

TEST_P(ElementwiseTest, JoinsAConvolution) {
  for (int i = 0; i < 200; ++i) {
    const ConvDraw draw = {.output_type = std::vector{
                               DataType::kInt8, DataType::kUint8,
                               DataType::kFloat16, DataType::kFloat32}[i % 4]};
    ASSERT_TRUE(Matches(WithRandomFollower(
        rng_, i % 5 == 0 ? testing::RandomBinaryConv(rng_, draw)
                         : RandomInt8Conv(rng_, draw))));
  }
}

TEST_P(ElementwiseTest, JoinsTasksCutAlongEveryAxis) {
  const ConvDraw draws[] = {
      {.height = 9,
       .width = 300,
       .groups = 1,
       .group_inputs = 4,
       .group_outputs = 20,
       .kernel_height = 3},
      {.height = 3,
       .width = 5,
       .groups = 1,
       .group_inputs = 400,
       .group_outputs = 300,
       .kernel_height = 1},
      {.height = 7,
       .width = 530,
       .groups = 20,
       .group_inputs = 1,
       .group_outputs = 1,
       .kernel_height = 3},
      {.height = 1,
       .width = 40,
       .groups = 1500,
       .group_inputs = 1,
       .group_outputs = 1,
       .kernel_height = 3},
  };
  for (ConvDraw draw : draws) {
    draw.batch = draw.stride = draw.dilation = 1;
    draw.kernel_width = draw.kernel_height;
    draw.pad = draw.kernel_height.value_or(1) / 2;
    for (const DataType type :
         {DataType::kInt8, DataType::kUint8, DataType::kFloat32}) {
      draw.output_type = type;
      ASSERT_TRUE(
          Matches(WithRandomFollower(rng_, RandomInt8Conv(rng_, draw))));
    }
  }
}

TEST_P(ElementwiseTest, AJoinedPairIsOneKernel) {
  const RandomCase test = WithRandomFollower(
      rng_, RandomInt8Conv(rng_, {.output_type = DataType::kInt8,
                                  .layout = Layout::kNhwc}));
  const auto model =
      std::make_shared<const Model>(Model::Create(test.spec, {}).value());
  const Plan plan = Plan::Create(*model, test.inputs, {}).value();
  std::vector<uint8_t> output =
      RunReference(*model, test.inputs).value()[0].data;
  const std::span<uint8_t> outputs[] = {output};
  std::vector<KernelTime> times;
  const RequestImages images(*model, plan, test.inputs, outputs, nullptr,
                             &times);
  ASSERT_TRUE(PrepareCpuModel(model, kernels(), {}, one_thread_)
                  .value()
                  ->Execute(plan, images.images())
                  .ok());
  ASSERT_EQ(times.size(), 1);
  EXPECT_EQ(times[0].operations.count, 2);
}

TEST_P(ElementwiseTest, FloatMath) {
  for (const auto draw : testing::kFloatMathGenerators) {
    for (int i = 0; i < 200; ++i) ASSERT_TRUE(Matches(draw(rng_, {})));
  }
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, ElementwiseTest,
                         KernelTester::AllInstructionSets(),
                         KernelTester::Name);

}  // namespace
}  // namespace qconv::cpu
