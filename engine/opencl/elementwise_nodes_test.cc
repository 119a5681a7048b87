// Property tests of the nodes of elementwise.proto, on whichever device is
// opencl:0. portable_kernels_test.cc has them on one that flushes denormals.

#include <random>
#include <string>

#include "engine/testing/cases/random_elementwise.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/opencl/device_tester.h"
#include "gtest/gtest.h"

namespace qconv::opencl {
namespace {

using ::qconv::testing::ConvDraw;
using ::qconv::testing::RandomCase;
using ::qconv::testing::RandomElementwise;
using ::qconv::testing::RandomLookup;
using ::qconv::testing::RandomUnary;

class ElementwiseTest : public ::testing::Test {
 protected:
  static ::testing::AssertionResult Matches(const RandomCase& test,
                                            std::string* kernel = nullptr) {
    // Shared, so that each of its programs is built once.
    static Device* const kDevice = TestDevice().release();
    return opencl::Matches(*kDevice, test, kernel);
  }

  std::mt19937 rng_{static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
};

TEST_F(ElementwiseTest, AnyOptions) {
  for (int i = 0; i < 600; ++i)
    ASSERT_TRUE(Matches(RandomElementwise(rng_, {})));
  for (int i = 0; i < 200; ++i) {
    ASSERT_TRUE(Matches(RandomLookup(rng_, {})));
    ASSERT_TRUE(Matches(RandomUnary(rng_, {})));
  }
}

TEST_F(ElementwiseTest, EveryPairOfBytes) {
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

TEST_F(ElementwiseTest, ImagesOfManyWorkGroups) {
  for (int i = 0; i < 20; ++i) {
    const ConvDraw draw = {
        .height = 30 + i, .width = 29, .group_inputs = 1 + i};
    ASSERT_TRUE(Matches(RandomElementwise(rng_, draw)));
    ASSERT_TRUE(Matches(RandomLookup(rng_, draw)));
    ASSERT_TRUE(Matches(RandomUnary(rng_, draw)));
  }
}

TEST_F(ElementwiseTest, ABatchNormIsOneKernel) {
  int claimed = 0;
  for (int i = 0; i < 400; ++i) {
    std::string kernel;
    ASSERT_TRUE(Matches(testing::RandomBatchNorm(rng_, {}), &kernel));
    if (kernel == "batch_norm") ++claimed;
  }
  EXPECT_GT(claimed, 80);
}

// The follower then writes over its input. Depthwise layers need few programs.
TEST_F(ElementwiseTest, FollowsAConvolution) {
  for (int i = 0; i < 60; ++i) {
    const ConvDraw draw = {
        .groups = 2 + i,
        .group_inputs = 1,
        .group_outputs = 1,
        .output_type = i % 3 == 0 ? DataType::kFloat32 : DataType::kInt8};
    ASSERT_TRUE(Matches(testing::WithRandomFollower(
        rng_, testing::RandomInt8Conv(rng_, draw))));
  }
}

}  // namespace
}  // namespace qconv::opencl
