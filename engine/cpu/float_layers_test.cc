#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/kernel_tester.h"
#include "gtest/gtest.h"

namespace qconv::cpu {
namespace {

using ::qconv::testing::RandomChain;
using ::qconv::testing::RandomDequantize;
using ::qconv::testing::RandomFloatConv;
using ::qconv::testing::RandomQuantize;

using FloatLayersTest = KernelTester;

TEST_P(FloatLayersTest, ConvWithAnyOptions) {
  for (int i = 0; i < 600; ++i) ASSERT_TRUE(Matches(RandomFloatConv(rng_, {})));
}

TEST_P(FloatLayersTest, ConvTileEdges) {
  const Microkernel& kernel = kernels().floats.dense;
  for (int vectors = 1; vectors <= kernel.max_vectors + 1; ++vectors) {
    for (int pixels = 1; pixels <= 9; ++pixels) {
      for (const int excess : {-1, 0, 1}) {
        const int channels = vectors * kernel.lanes + excess;
        ASSERT_TRUE(Matches(RandomFloatConv(rng_, {.height = 1,
                                                   .width = pixels,
                                                   .groups = 1,
                                                   .group_outputs = channels,
                                                   .kernel_height = 1,
                                                   .kernel_width = 1,
                                                   .stride = 1,
                                                   .pad = 0})));
        ASSERT_TRUE(Matches(RandomFloatConv(
            rng_,
            {.groups = channels, .group_inputs = 1, .group_outputs = 1})));
      }
    }
  }
}

TEST_P(FloatLayersTest, SigmoidOfAnIntegerLayer) {
  for (int i = 0; i < 100; ++i) {
    ASSERT_TRUE(Matches(testing::RandomInt8Conv(
        rng_, {.output_type = DataType::kFloat32, .sigmoid = true})));
  }
}

TEST_P(FloatLayersTest, QuantizeAndDequantize) {
  for (int i = 0; i < 600; ++i) {
    testing::ConvDraw draw = {.group_inputs = Draw(1, 70)};
    if (i % 50 == 0) draw.height = draw.width = 60;
    ASSERT_TRUE(Matches(RandomQuantize(rng_, draw)));
    ASSERT_TRUE(Matches(RandomDequantize(rng_, draw)));
  }
}

TEST_P(FloatLayersTest, ModelsOfSeveralNodes) {
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(Matches(RandomChain(rng_)));
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, FloatLayersTest,
                         KernelTester::AllInstructionSets(),
                         KernelTester::Name);

}  // namespace
}  // namespace qconv::cpu
