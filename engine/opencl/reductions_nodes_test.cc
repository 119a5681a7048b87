// The nodes of reductions.proto, and those that surround them in a network's
// head, on opencl:0, against the reference.

#include <random>

#include "engine/testing/cases/random_float_math.h"
#include "engine/testing/cases/random_indexing.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cases/random_products.h"
#include "engine/testing/cases/random_reductions.h"
#include "engine/testing/opencl/device_tester.h"
#include "gtest/gtest.h"

namespace qconv::opencl {
namespace {

using ::qconv::testing::ConvDraw;
using ::qconv::testing::RandomAveragePool;
using ::qconv::testing::RandomCase;
using ::qconv::testing::RandomMaxPool;
using ::qconv::testing::RandomMean;
using ::qconv::testing::RandomSoftmax;

// Shared, so that each of its programs is built once.
Device& SharedDevice() {
  static Device* const kDevice = TestDevice().release();
  return *kDevice;
}

void Check(RandomCase (*layer)(std::mt19937&, const ConvDraw&), int count,
           const ConvDraw& draw = {}) {
  std::mt19937 rng(GTEST_FLAG_GET(random_seed));
  for (int i = 0; i < count; ++i)
    ASSERT_TRUE(Matches(SharedDevice(), layer(rng, draw))) << "case " << i;
}

// A 7 x 7 image under one window.
ConvDraw WholeImage(int batch, int channels) {
  return {.batch = batch,
          .height = 7,
          .width = 7,
          .group_inputs = channels,
          .kernel_height = 7,
          .kernel_width = 7,
          .dilation = 1,
          .pad = 0,
          .layout = Layout::kNhwc};
}

TEST(ReductionsTest, MaxPool) { Check(RandomMaxPool, 200); }
TEST(ReductionsTest, AveragePool) { Check(RandomAveragePool, 400); }
TEST(ReductionsTest, Mean) { Check(RandomMean, 400); }
TEST(ReductionsTest, Softmax) { Check(RandomSoftmax, 200); }

TEST(ReductionsTest, Products) {
  for (const auto layer : testing::kProductGenerators) {
    Check(layer, 100);
    Check(layer, 2,
          {.height = 70,
           .width = 5,
           .groups = 1,
           .group_inputs = 70,
           .kernel_height = 2,
           .kernel_width = 1,
           .dilation = 1});
  }
}

TEST(ReductionsTest, ADynamicLayerTakesTheFunctionAfterIt) {
  std::mt19937 rng(GTEST_FLAG_GET(random_seed));
  constexpr FloatFunction kExact[] = {
      FloatFunction::kNone, FloatFunction::kSquareRoot, FloatFunction::kFloor,
      FloatFunction::kLogistic, FloatFunction::kSilu};
  for (int i = 0; i < 40; ++i) {
    RandomCase test = testing::RandomDynamicConv(rng, {});
    ActivateSpec function = {.function = kExact[i % 5]};
    if (i % 3 == 0) function.max = 0.5F;
    if (i % 5 == 0) function.activation = Activation::kHardSwish;
    test.spec.nodes.push_back(
        {.inputs = test.spec.outputs, .output = "end", .layer = function});
    test.spec.outputs = {"end"};
    ASSERT_TRUE(Matches(SharedDevice(), test)) << "case " << i;
  }
}

TEST(ReductionsTest, Indexing) {
  for (const auto layer : testing::kIndexingGenerators) Check(layer, 100);
  // More boxes than the first words of a work group's bits hold.
  Check(testing::RandomDetectBoxes, 3, {.width = 9000});
}

TEST(ReductionsTest, FloatMath) {
  for (const auto layer : testing::kFloatMathGenerators) Check(layer, 150);
}

TEST(ReductionsTest, WholeImagesOfManyChannels) {
  for (const auto layer : {RandomAveragePool, RandomMean, RandomSoftmax}) {
    Check(layer, 10, WholeImage(3, 1000));
    Check(layer, 10, WholeImage(1, 1101));
  }
}

}  // namespace
}  // namespace qconv::opencl
