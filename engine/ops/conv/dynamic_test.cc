// `dynamic_quantization`, on values that can be followed by hand.

#include <cmath>

#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;

constexpr Layout kNone = Layout::kUnspecified;

using DynamicTest = SpecTest;

TEST_F(DynamicTest, GivesEachImageItsOwnScaleAndPadsWithRealZeros) {
  ConvSpec conv = Conv(1, 3, 1);
  conv.window.pads = {1, 1, 1, 1};
  conv.dynamic_quantization = DynamicQuantization::kOnnxRuntime;
  // The scales are 1, 2 and, for no range at all, 1.
  const TensorView images = Floats({3, 1, 3, 1}, Layout::kNhwc,
                                   {-55, 10.4F, 200, 510, 3, 5, 0, NAN, 0});
  EXPECT_THAT(ValuesOf<float>(RunLayer(conv, images)),
              ElementsAre(-45, 155, 210, 514, 518, 8, 0, 0, 0));
}

TEST_F(DynamicTest, LiteRtGivesEachRowItsOwnScale) {
  FullyConnectedSpec layer;
  layer.weights = Filled(Info({1, 2}, kNone));
  layer.dynamic_quantization = DynamicQuantization::kLiteRtSymmetric;
  const TensorView rows = Floats({1, 2, 2}, kNone, {127, 0.5F, -254, 3});
  EXPECT_THAT(ValuesOf<float>(RunLayer(layer, rows)), ElementsAre(128, -250));
}

TEST_F(DynamicTest, RefusesWhatItCannotMean) {
  ConvSpec conv = Conv(1, 1, 1);
  conv.dynamic_quantization = DynamicQuantization::kOnnxRuntime;
  const TensorView image = Floats({1, 1, 1, 1}, Layout::kNhwc, {1});
  const auto changed = [&](auto change) {
    ConvSpec copy = conv;
    change(copy);
    return RunLayer(copy, image).status();
  };
  EXPECT_THAT(RunLayer(conv, Filled(Info({1, 1, 1, 1}))).status(),
              IsInvalid("input.data_type"));
  EXPECT_THAT(
      changed([](ConvSpec& c) { c.output.data_type = DataType::kInt8; }),
      IsInvalid("conv.output.data_type"));
  EXPECT_THAT(changed([](ConvSpec& c) { c.weights.reset(); }),
              IsInvalid("conv.weights"));
  EXPECT_THAT(changed([&](ConvSpec& c) { c.weights = image; }),
              IsInvalid("conv.weights.data_type"));
  EXPECT_THAT(changed([&](ConvSpec& c) { c.bias = image; }),
              IsInvalid("conv.bias.shape"));
  EXPECT_THAT(changed([](ConvSpec& c) { c.shifts = {1}; }),
              IsInvalid("conv.shifts"));
}

}  // namespace
}  // namespace qconv::testing
