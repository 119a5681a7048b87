#include "engine/ops/reductions/arg_max.h"

#include <cmath>
#include <cstdint>

#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

using ArgMaxTest = SpecTest;

TEST_F(ArgMaxTest, SettlesTiesAndNan) {
  const TensorView rows = Floats({1, 3, 3}, Layout::kUnspecified,
                                 {2, 1, 2, NAN, 1, 3, -0.F, NAN, 0});
  const auto indices = [&](ArgMaxSpec spec) {
    spec.axis = -1;
    return ValuesOf<int64_t>(RunLayer(spec, rows));
  };
  EXPECT_THAT(indices({}), ElementsAre(0, 0, 0));
  EXPECT_THAT(indices({.last = true}), ElementsAre(2, 0, 2));
  EXPECT_THAT(indices({.skip_nan = true}), ElementsAre(0, 2, 0));
  EXPECT_THAT(indices({.smallest = true, .skip_nan = true}),
              ElementsAre(1, 1, 0));
}

TEST_F(ArgMaxTest, KeepsTheOrderOfTheOtherAxes) {
  const TensorView planes =
      Tensor(Info({1, 2, 2, 2}, Layout::kNchw), {1, 0, 2, 3, 5, 6, 4, 4});
  ModelSpec spec = SingleLayerModel(
      planes.info, ArgMaxSpec{.axis = 3, .data_type = DataType::kInt32});
  spec.inputs[0].shape = planes.info.shape;
  const OwnedTensor output =
      RunReference(Model::Create(spec, {}).value(), {planes}).value().at(0);
  EXPECT_THAT(ValuesOf<int32_t>(output), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(output.info.shape, ElementsAre(1, 2, 2));
}

TEST_F(ArgMaxTest, NamesWhatIsWrong) {
  const auto check = [](const ArgMaxSpec& spec, const TensorInfo& input) {
    ModelBudget budget({.model_bytes = 0});
    return Check(spec, input, budget).status();
  };
  const TensorInfo image = Info({1, kAnySize, 2, 3});
  for (const int axis : {0, 4, -4}) {
    EXPECT_THAT(check({.axis = axis}, image), IsInvalid("arg_max.axis"));
  }
  EXPECT_THAT(check({.axis = 3}, image), IsInvalid("arg_max.keep_axis"));
  EXPECT_THAT(check({.axis = 3, .data_type = DataType::kUint8}, image),
              IsInvalid("arg_max.data_type"));
  EXPECT_THAT(
      check({.axis = 1}, Info({1, 2, 2, 3}, Layout::kNhwc, DataType::kInt64)),
      IsInvalid("input.data_type"));
}

TEST_F(ArgMaxTest, NoOtherNodeComputesInt64) {
  ConvSpec conv = Conv(1, 1, 1);
  conv.output.data_type = DataType::kInt64;
  EXPECT_THAT(RunLayer(conv, Filled(Info({1, 1, 1, 1}))).status(),
              IsInvalid("conv.output.data_type"));
  const TensorView indices =
      Filled(Info({1, 1}, Layout::kUnspecified, DataType::kInt64));
  EXPECT_THAT(RunLayer(PadSpec{{0, 1}, {0, 1}}, indices).status(),
              IsInvalid("input.data_type"));
}

}  // namespace
}  // namespace qconv::testing
