#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/kernel_tester.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::cpu {
namespace {

using ::qconv::testing::RandomBinaryConv;
using ::testing::UnorderedElementsAre;

using BinaryConvTest = KernelTester;

TEST_P(BinaryConvTest, AnyOptions) {
  for (int i = 0; i < 1000; ++i)
    ASSERT_TRUE(Matches(RandomBinaryConv(rng_, {})));
  EXPECT_THAT(kernels_used_,
              UnorderedElementsAre(kernels().bits.whole_words.name,
                                   kernels().bits.masked.name));
}

TEST_P(BinaryConvTest, TileAndWordEdges) {
  const Microkernel& kernel = kernels().bits.whole_words;
  for (int vectors = 1; vectors <= 2 * kernel.max_vectors + 1; ++vectors) {
    for (int pixels = 1; pixels <= 17; ++pixels) {
      for (const int excess : {-1, 0, 1}) {
        ASSERT_TRUE(Matches(RandomBinaryConv(
            rng_, {.height = 1,
                   .width = pixels,
                   .groups = 1,
                   .group_inputs = 32 * Draw(1, 3) + Draw(-1, 1),
                   .group_outputs = vectors * kernel.lanes + excess,
                   .kernel_height = 1,
                   .kernel_width = 1,
                   .stride = 1,
                   .pad = 0,
                   .output_type =
                       pixels % 3 == 0 ? DataType::kInt32 : DataType::kBit})));
      }
    }
  }
}

TEST_P(BinaryConvTest, GroupsAcrossWordsAndVectors) {
  for (const int inputs : {1, 3, 16, 31, 32, 33, 64, 70}) {
    for (const int outputs : {1, 2, 7, 8, 16, 24, 32, 50}) {
      for (const DataType type : {DataType::kBit, DataType::kInt32}) {
        ASSERT_TRUE(Matches(RandomBinaryConv(
            rng_, {.groups = Draw(2, 2 + 200 / (inputs + outputs)),
                   .group_inputs = inputs,
                   .group_outputs = outputs,
                   .output_type = type})));
      }
    }
  }
}

TEST_P(BinaryConvTest, ImagesOfManyTasks) {
  for (int i = 0; i < 24; ++i) {
    ASSERT_TRUE(Matches(RandomBinaryConv(rng_, {.height = Draw(20, 50),
                                                .width = Draw(20, 70),
                                                .groups = 1,
                                                .group_inputs = Draw(1, 40),
                                                .group_outputs = Draw(1, 40),
                                                .kernel_height = Draw(1, 2),
                                                .kernel_width = Draw(1, 2)})));
  }
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, BinaryConvTest,
                         KernelTester::AllInstructionSets(),
                         KernelTester::Name);

}  // namespace
}  // namespace qconv::cpu
