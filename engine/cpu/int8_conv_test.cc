#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/kernel_tester.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::cpu {
namespace {

using ::qconv::testing::RandomInt8Conv;
using ::testing::Contains;

using Int8ConvTest = KernelTester;

TEST_P(Int8ConvTest, AnyOptions) {
  for (int i = 0; i < 1500; ++i) ASSERT_TRUE(Matches(RandomInt8Conv(rng_, {})));
}

TEST_P(Int8ConvTest, WideSums) {
  for (int i = 0; i < 200; ++i) {
    ASSERT_TRUE(Matches(RandomInt8Conv(rng_, {.wide_sums = true})));
  }
}

TEST_P(Int8ConvTest, DenseTileEdges) {
  const Microkernel& kernel = kernels().shorts.dense;
  for (int vectors = 1; vectors <= 2 * kernel.max_vectors + 1; ++vectors) {
    for (int pixels = 1; pixels <= 17; ++pixels) {
      for (const int excess : {-1, 0, 1}) {
        ASSERT_TRUE(Matches(RandomInt8Conv(
            rng_, {.height = 1,
                   .width = pixels,
                   .groups = 1,
                   .group_inputs = Draw(1, 9),
                   .group_outputs = vectors * kernel.lanes + excess,
                   .kernel_height = 1,
                   .kernel_width = 1,
                   .stride = 1,
                   .pad = 0})));
      }
    }
  }
}

TEST_P(Int8ConvTest, DepthwiseTileEdges) {
  const Microkernel& kernel = kernels().shorts.depthwise;
  for (int vectors = 1; vectors <= 2 * kernel.max_vectors + 1; ++vectors) {
    for (int taps = 1; taps <= 9; ++taps) {
      for (const int excess : {-1, 0, 1}) {
        ASSERT_TRUE(Matches(
            RandomInt8Conv(rng_, {.groups = vectors * kernel.lanes + excess,
                                  .group_inputs = 1,
                                  .group_outputs = 1,
                                  .kernel_height = taps})));
      }
    }
  }
}

TEST_P(Int8ConvTest, SlidingDepthwise) {
  for (int i = 0; i < 600; ++i) {
    const int side = 3 + 2 * Draw(0, 2);
    ASSERT_TRUE(Matches(
        RandomInt8Conv(rng_, {.groups = Draw(1, 140),
                              .group_inputs = 1,
                              .group_outputs = 1,
                              .kernel_height = side,
                              .kernel_width = side,
                              .stride = Draw(1, 2),
                              .dilation = 1,
                              .rounding = i % 2 == 0 ? Rounding::kOnnxRuntime
                                                     : Rounding::kGemmlowp})));
  }
}

TEST_P(Int8ConvTest, DepthwiseRowsOfNarrowPixels) {
  for (int i = 0; i < 200; ++i) {
    ASSERT_TRUE(Matches(RandomInt8Conv(
        rng_, {.height = Draw(3, 20),
               .width = Draw(20, 90),
               .groups = i % 3 == 0 ? Draw(1, 33) : 4 * Draw(1, 8),
               .group_inputs = 1,
               .group_outputs = 1,
               .kernel_height = 3,
               .kernel_width = 3,
               .stride = 1,
               .dilation = 1,
               .rounding = i % 2 == 0 ? Rounding::kOnnxRuntime
                                      : Rounding::kGemmlowp})));
  }
}

TEST_P(Int8ConvTest, EveryKernelWithEveryRounding) {
  for (const Rounding rounding :
       {Rounding::kOnnxRuntime, Rounding::kGemmlowp, Rounding::kTfliteSingle,
        Rounding::kMnn, Rounding::kMegEngine, Rounding::kFloat64}) {
    kernels_used_.clear();
    for (int i = 0; i < 120; ++i) {
      const bool depthwise = i % 3 == 0;
      ASSERT_TRUE(Matches(
          RandomInt8Conv(rng_, {.groups = depthwise ? Draw(2, 80) : i % 3,
                                .group_inputs = depthwise ? 1 : Draw(2, 70),
                                .group_outputs = depthwise ? 1 : Draw(1, 70),
                                .rounding = rounding,
                                .weight_zero_points = i % 2 == 0})));
    }
    for (const KernelPair& pair : {kernels().bytes, kernels().shorts}) {
      if (pair.dense.name == nullptr) continue;
      EXPECT_THAT(kernels_used_, Contains(pair.dense.name));
      EXPECT_THAT(kernels_used_, Contains(pair.depthwise.name));
    }
  }
}

// Each channel has a scale of its own, and its sums run through 256
// neighbouring values around a tie.
TEST_P(Int8ConvTest, FixedPointSumsAroundTies) {
  constexpr int kChannels = 256;
  std::vector<uint8_t> input(256);
  std::iota(input.begin(), input.end(), 0);
  const std::vector<uint8_t> weights(kChannels, 1);
  for (int trial = 0; trial < 96; ++trial) {
    const int shift = 3 - trial / 4;
    std::vector<int32_t> multipliers;
    std::vector<int32_t> bias;
    for (int channel = 0; channel < kChannels; ++channel) {
      // Those just above a power of two leave a sum just beside a tie.
      multipliers.push_back((1 << 30) + Draw(0, (1 << Draw(0, 30)) - 1));
      bias.push_back(
          static_cast<int32_t>((Draw(-128, 127) + 0.5) /
                               std::ldexp(multipliers.back(), shift - 31)));
    }
    testing::RandomCase test;
    test.inputs = {{{.data_type = DataType::kUint8,
                     .shape = {1, 1, 256, 1},
                     .layout = Layout::kNhwc,
                     .quantization = {{1}, {128}, {}}},
                    input}};
    test.spec = SingleLayerModel(
        test.inputs[0].info,
        ConvSpec{.weights = TensorView{{.data_type = DataType::kInt8,
                                        .shape = {kChannels, 1, 1, 1},
                                        .layout = Layout::kOhwi,
                                        .quantization = {.scales = {1}}},
                                       weights},
                 .bias =
                     TensorView{
                         {.data_type = DataType::kInt32, .shape = {kChannels}},
                         {reinterpret_cast<const uint8_t*>(bias.data()),
                          bias.size() * sizeof(int32_t)}},
                 .output = {.data_type = DataType::kInt8,
                            .quantization = {.scales = {1}}},
                 .rounding = trial % 2 == 0 ? Rounding::kGemmlowp
                                            : Rounding::kTfliteSingle,
                 .multipliers = multipliers,
                 .shifts = {shift}});
    ASSERT_TRUE(Matches(test)) << trial;
  }
}

TEST_P(Int8ConvTest, SmallGroupsShareVectors) {
  for (int inputs = 1; inputs <= 9; ++inputs) {
    for (int outputs = 1; outputs <= 17; ++outputs) {
      ASSERT_TRUE(Matches(RandomInt8Conv(rng_, {.groups = Draw(2, 20),
                                                .group_inputs = inputs,
                                                .group_outputs = outputs})));
    }
  }
}

TEST_P(Int8ConvTest, GroupsThatFillLines) {
  for (int i = 0; i < 90; ++i) {
    const int size = 4 << i % 3;
    ASSERT_TRUE(
        Matches(RandomInt8Conv(rng_, {.groups = Draw(32, 140) / size + 1,
                                      .group_inputs = size,
                                      .group_outputs = size,
                                      .weight_zero_points = false})));
  }
  if (kernels().small_groups.name == nullptr) return;
  EXPECT_THAT(kernels_used_, Contains(kernels().small_groups.name));
}

TEST_P(Int8ConvTest, ShallowLayersOfWholeVectors) {
  for (int i = 0; i < 400; ++i) {
    const bool stem = i % 3 == 0;
    ASSERT_TRUE(Matches(RandomInt8Conv(
        rng_,
        {.height = stem ? Draw(5, 7) : Draw(1, 3),
         .width = Draw(kStreamPixels, 5 * kStreamPixels),
         .groups = 1,
         .group_inputs = stem ? Draw(1, i % 4 == 0 ? 16 : 3) : Draw(1, 40),
         .group_outputs = 16 * Draw(1, stem ? 4 : 10),
         .kernel_height = stem ? Draw(1, 3) : 1,
         .kernel_width = stem ? Draw(2, 5) : 1,
         .stride = Draw(1, 2),
         .dilation = Draw(1, 2),
         .pad = stem ? Draw(0, 3) : 0,
         .rounding = i % 2 == 0 ? Rounding::kOnnxRuntime : Rounding::kGemmlowp,
         .weight_zero_points = false})));
  }
}

TEST_P(Int8ConvTest, WideLayersOf3x3AdjacentTaps) {
  for (int i = 0; i < 100; ++i) {
    const int most = i % 10 == 0 ? 20 : 7;
    ASSERT_TRUE(Matches(RandomInt8Conv(rng_, {.height = Draw(3, most),
                                              .width = Draw(3, most),
                                              .groups = 1,
                                              .group_inputs = Draw(16, 50),
                                              .group_outputs = Draw(16, 40),
                                              .kernel_height = 3,
                                              .kernel_width = 3,
                                              .stride = 1,
                                              .dilation = 1})));
  }
  if (kernels().winograd.name == nullptr) return;
  EXPECT_THAT(kernels_used_, Contains(kernels().winograd.name));
}

TEST_P(Int8ConvTest, WideSquaresOfAnySize) {
  if (kernels().wide_winograd.name == nullptr) GTEST_SKIP();
  for (int i = 0; i < 12; ++i) {
    ASSERT_TRUE(Matches(RandomInt8Conv(rng_, {.batch = 3,
                                              .height = Draw(19, 28),
                                              .width = Draw(19, 28),
                                              .groups = 1,
                                              .group_inputs = Draw(79, 112),
                                              .group_outputs = Draw(50, 80),
                                              .kernel_height = 3,
                                              .kernel_width = 3,
                                              .stride = 1,
                                              .dilation = 1})));
  }
  EXPECT_THAT(kernels_used_, Contains(kernels().wide_winograd.name));
}

// Their weights pass the level 2 cache, and their sides leave squares short.
TEST_P(Int8ConvTest, WideSquaresOfDeepLayers) {
  if (kernels().wide_winograd.name == nullptr) GTEST_SKIP();
  for (int slack = 1; slack < 4; ++slack) {
    ASSERT_TRUE(Matches(RandomInt8Conv(rng_, {.batch = 3,
                                              .height = 24 - slack,
                                              .width = 20 + slack,
                                              .groups = 1,
                                              .group_inputs = Draw(97, 104),
                                              .group_outputs = Draw(97, 104),
                                              .kernel_height = 3,
                                              .kernel_width = 3,
                                              .stride = 1,
                                              .dilation = 1,
                                              .pad = 1,
                                              .weight_zero_points = false})));
  }
  EXPECT_THAT(kernels_used_, Contains(kernels().wide_winograd.name));
}

// Every product is -128 * 127, and from 230 channels on their sum passes the 26
// bits of 4x4 squares.
TEST_P(Int8ConvTest, TheLargestSumsOfWideSquares) {
  if (kernels().wide_winograd.name == nullptr) GTEST_SKIP();
  for (const int64_t channels : {230, 229}) {
    const std::vector<uint8_t> input(channels * 26 * 26, 0);
    const std::vector<uint8_t> weights(channels * 32 * 3 * 3, 127);
    testing::RandomCase test;
    test.inputs = {{{.data_type = DataType::kUint8,
                     .shape = {1, 26, 26, channels},
                     .layout = Layout::kNhwc,
                     .quantization = {.zero_points = {255}}},
                    input}};
    test.spec = SingleLayerModel(
        test.inputs[0].info,
        ConvSpec{.weights = TensorView{{.data_type = DataType::kInt8,
                                        .shape = {32, 3, 3, channels},
                                        .layout = Layout::kOhwi},
                                       weights},
                 .output = {.data_type = DataType::kInt32}});
    EXPECT_TRUE(Matches(test)) << channels;
    EXPECT_EQ(kernels_used_.contains(kernels().wide_winograd.name),
              channels == 229);
  }
}

// Every product is -255 * 255, and from 918 channels on four times their sum
// overflows.
TEST_P(Int8ConvTest, TheLargestSumsOf3x3Taps) {
  for (const int64_t channels : {917, 918}) {
    const std::vector<uint8_t> input(channels * 4 * 4, 255);
    const std::vector<uint8_t> weights(channels * 16 * 3 * 3, 0);
    testing::RandomCase test;
    test.inputs = {{{.data_type = DataType::kUint8,
                     .shape = {1, 4, 4, channels},
                     .layout = Layout::kNhwc},
                    input}};
    test.spec = SingleLayerModel(
        test.inputs[0].info,
        ConvSpec{.weights = TensorView{{.data_type = DataType::kUint8,
                                        .shape = {16, 3, 3, channels},
                                        .layout = Layout::kOhwi,
                                        .quantization = {.zero_points = {255}}},
                                       weights},
                 .output = {.data_type = DataType::kInt32}});
    EXPECT_TRUE(Matches(test)) << channels;
  }
}

TEST_P(Int8ConvTest, ImagesOfManyTasks) {
  for (int i = 0; i < 30; ++i) {
    const bool depthwise = i % 2 == 0;
    const bool wide = i % 3 == 0;
    ASSERT_TRUE(Matches(
        RandomInt8Conv(rng_, {.height = wide ? 16 : Draw(40, 150),
                              .width = wide ? Draw(500, 700) : Draw(20, 70),
                              .groups = depthwise ? Draw(2, 20) : 1,
                              .group_inputs = depthwise ? 1 : Draw(1, 5),
                              .group_outputs = depthwise ? 1 : Draw(1, 9)})));
  }
}

TEST_P(Int8ConvTest, WeightsOfManyTasks) {
  for (int i = 0; i < 3; ++i) {
    ASSERT_TRUE(Matches(RandomInt8Conv(rng_, {.height = 3,
                                              .width = 3,
                                              .groups = 1,
                                              .group_inputs = Draw(300, 400),
                                              .group_outputs = Draw(150, 200),
                                              .kernel_height = 3,
                                              .kernel_width = 3,
                                              .dilation = 1,
                                              .pad = 1})));
  }
}

TEST_P(Int8ConvTest, WindowsThatMostlyMissTheImage) {
  for (int i = 0; i < 200; ++i) {
    const bool depthwise = i % 2 == 0;
    const int dilation = Draw(2, 3000);
    ASSERT_TRUE(Matches(
        RandomInt8Conv(rng_, {.groups = depthwise ? Draw(2, 20) : 1,
                              .group_inputs = depthwise ? 1 : Draw(1, 8),
                              .group_outputs = depthwise ? 1 : Draw(1, 9),
                              .kernel_height = Draw(1, 3),
                              .kernel_width = Draw(1, 3),
                              .stride = dilation / Draw(1, 2) + Draw(0, 1),
                              .dilation = dilation,
                              .pad = dilation * Draw(1, 4)})));
  }
}

TEST_P(Int8ConvTest, ScratchDoesNotGrowWithTheImage) {
  for (const int groups : {1, 6}) {
    const auto scratch_after = [&](int side) {
      EXPECT_TRUE(
          Matches(RandomInt8Conv(rng_, {.batch = 1,
                                        .height = side / 16,
                                        .width = side,
                                        .groups = groups,
                                        .group_inputs = groups > 1 ? 1 : 3,
                                        .group_outputs = 1,
                                        .kernel_height = 3,
                                        .kernel_width = 3,
                                        .stride = 1,
                                        .dilation = 1,
                                        .pad = 1,
                                        .weight_zero_points = false})));
      return one_thread_.first().ScratchBytes();
    };
    const int64_t small = scratch_after(512);
    EXPECT_EQ(scratch_after(2048), small);
  }
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, Int8ConvTest,
                         KernelTester::AllInstructionSets(),
                         KernelTester::Name);

}  // namespace
}  // namespace qconv::cpu
