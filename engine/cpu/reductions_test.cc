#include "kernels/cpu/reductions/reductions.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <stop_token>
#include <thread>
#include <vector>

#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cases/random_products.h"
#include "engine/testing/cases/random_reductions.h"
#include "engine/testing/cpu/guarded_buffer.h"
#include "engine/testing/cpu/kernel_tester.h"
#include "gtest/gtest.h"

namespace qconv::cpu {
namespace {

using ::qconv::testing::ConvDraw;
using ::qconv::testing::RandomAveragePool;
using ::qconv::testing::RandomMaxPool;
using ::qconv::testing::RandomMean;
using ::qconv::testing::RandomSoftmax;

using ReductionsTest = KernelTester;

TEST_P(ReductionsTest, RandomLayers) {
  for (const auto draw :
       {RandomMaxPool, RandomAveragePool, RandomMean, RandomSoftmax}) {
    for (int i = 0; i < 400; ++i) ASSERT_TRUE(Matches(draw(rng_, {})));
  }
}

TEST_P(ReductionsTest, SquareWindowsOverSeveralTasks) {
  for (int i = 0; i < 16; ++i) {
    const int side = Draw(2, 3);
    const ConvDraw draw = {.batch = 2,
                           .height = Draw(30, 40),
                           .width = Draw(30, 40),
                           .group_inputs = Draw(60, 70),
                           .kernel_height = side,
                           .kernel_width = side,
                           .dilation = 1,
                           .layout = Layout::kNhwc};
    ASSERT_TRUE(
        Matches((i % 4 == 0 ? RandomAveragePool : RandomMaxPool)(rng_, draw)));
  }
}

TEST_P(ReductionsTest, WideWindowsThatOverlap) {
  for (int i = 0; i < 60; ++i) {
    const ConvDraw draw = {.batch = 1,
                           .height = Draw(5, 9),
                           .width = Draw(16, 40),
                           .group_inputs = Draw(1, 80),
                           .kernel_height = Draw(1, 5),
                           .kernel_width = Draw(5, 13),
                           .dilation = 1};
    ASSERT_TRUE(Matches(RandomAveragePool(rng_, draw)));
  }
}

TEST_P(ReductionsTest, WholeImagesOverSeveralTasks) {
  for (int i = 0; i < 12; ++i) {
    const int side = Draw(6, 9);
    const ConvDraw draw = {.batch = Draw(1, 2),
                           .height = side,
                           .width = side,
                           .group_inputs = Draw(900, 1100),
                           .kernel_height = side,
                           .kernel_width = side,
                           .dilation = 1,
                           .pad = 0,
                           .layout = Layout::kNhwc};
    for (const auto layer : {RandomAveragePool, RandomMean, RandomSoftmax}) {
      ASSERT_TRUE(Matches(layer(rng_, draw)));
    }
  }
}

// Sums of bytes are kept in 16 bits for 257 taps at a time.
TEST_P(ReductionsTest, LongRunsOfTaps) {
  for (int i = 0; i < 60; ++i) {
    const int width = Draw(12, 600);
    const ConvDraw draw = {
        .batch = 1,
        .height = Draw(1, 3),
        .width = width,
        .group_inputs = Draw(8, 140),
        .kernel_height = 1,
        .kernel_width = width,
        .dilation = 1,
        .pad = 0,
        .input_type = i % 2 == 0 ? DataType::kInt8 : DataType::kUint8,
        .layout = Layout::kNhwc};
    for (const auto layer : {RandomAveragePool, RandomMean}) {
      const testing::RandomCase test = layer(rng_, draw);
      ASSERT_TRUE(Matches(test));
      // And again with the largest elements throughout.
      for (const auto& bytes : test.storage) {
        if (bytes->data() != test.inputs[0].data.data()) continue;
        std::ranges::fill(*bytes, i % 2 == 0 ? 127 : 255);
      }
      ASSERT_TRUE(Matches(test));
    }
  }
}

TEST_P(ReductionsTest, FewChannelsOverSeveralBlocksOfPixels) {
  for (int i = 0; i < 40; ++i) {
    const ConvDraw draw = {.batch = 1,
                           .height = Draw(15, 20),
                           .width = Draw(18, 40),
                           .groups = 1,
                           .group_inputs = Draw(1, 21),
                           .stride = 1,
                           .dilation = 1,
                           .layout = Layout::kNhwc};
    for (const auto layer : {RandomMaxPool, RandomAveragePool, RandomMean,
                             RandomSoftmax, testing::RandomLayerNorm}) {
      ASSERT_TRUE(Matches(layer(rng_, draw)));
    }
  }
}

// As a client may do to shared memory, through a mapping of its own.
TEST_P(ReductionsTest, SoftmaxStaysInItsTableWhileItsInputChanges) {
  constexpr int kChannels = 4096;
  void* const input = mmap(nullptr, kChannels, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(input, MAP_FAILED);
  void* const alias = mremap(input, 0, kChannels, MREMAP_MAYMOVE);
  ASSERT_NE(alias, MAP_FAILED);
  std::jthread client([alias](const std::stop_token& stop) {
    const std::atomic_ref element(*static_cast<uint8_t*>(alias));
    for (uint8_t value = 0; !stop.stop_requested(); value ^= 1) element = value;
  });

  const testing::GuardedBuffer table(256 * sizeof(float), /*guard_end=*/false);
  auto* const exponentials = reinterpret_cast<float*>(table.bytes().data());
  std::fill_n(exponentials, 256, 1.F);
  const Softmax layer = {.method = Softmax::Method::kQuotient,
                         .input_type = DataType::kUint8,
                         .output_type = DataType::kUint8,
                         .factor = 7 * kChannels,
                         .exponentials = {},
                         .fixed_exponentials = {},
                         .range = {.max = 255}};
  std::vector<uint8_t> output(kChannels);
  std::vector<float> scratch(2 * PixelsJob::ArrayFloats(kChannels));
  const PixelsJob pixel = {.input = static_cast<const uint8_t*>(input),
                           .output = output.data(),
                           .pixels = 1,
                           .channels = kChannels,
                           .scratch = scratch.data()};
  for (int i = 0; i < 2000; ++i) {
    KernelsFor<SoftmaxKernels>(kernels().vectors)
        .softmax({pixel, &layer, exponentials});
  }
  EXPECT_EQ(std::ranges::count(output, 7), kChannels);
  client = {};
  munmap(alias, kChannels);
  munmap(input, kChannels);
}

TEST_P(ReductionsTest, Products) {
  for (const auto draw : testing::kProductGenerators) {
    for (int i = 0; i < 150; ++i) ASSERT_TRUE(Matches(draw(rng_, {})));
  }
}

TEST_P(ReductionsTest, ProductsOverSeveralTasks) {
  const ConvDraw draw = {.height = 130,
                         .width = 9,
                         .groups = 1,
                         .group_inputs = 150,
                         .group_outputs = 17,
                         .kernel_height = 2,
                         .kernel_width = 1,
                         .dilation = 1};
  for (const auto layer : testing::kProductGenerators) {
    for (int i = 0; i < 3; ++i) ASSERT_TRUE(Matches(layer(rng_, draw)));
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, ReductionsTest,
                         KernelTester::AllInstructionSets(),
                         KernelTester::Name);

}  // namespace
}  // namespace qconv::cpu
