#include "engine/testing/cases/random_indexing.h"
#include "engine/testing/cases/random_movement.h"
#include "engine/testing/cpu/kernel_tester.h"
#include "gtest/gtest.h"

namespace qconv::cpu {
namespace {

using ::qconv::testing::kMovementGenerators;

using MovementTest = KernelTester;

TEST_P(MovementTest, SmallTensors) {
  for (const auto generator : kMovementGenerators) {
    for (int i = 0; i < 400; ++i) ASSERT_TRUE(Matches(generator(rng_, {})));
  }
}

TEST_P(MovementTest, TensorsOfManyTasks) {
  for (const auto generator : kMovementGenerators) {
    for (int i = 0; i < 50; ++i) {
      ASSERT_TRUE(Matches(generator(rng_, {.elements = 60'000})));
    }
  }
}

TEST_P(MovementTest, TheMostInputs) {
  for (int i = 0; i < 10; ++i) {
    ASSERT_TRUE(Matches(testing::RandomConcatenate(
        rng_, {.inputs = Concatenation::kMaxInputs})));
  }
}

// These kernels are the same for every instruction set.
TEST_P(MovementTest, Indexing) {
  for (const auto draw : testing::kIndexingGenerators) {
    for (int i = 0; i < 100; ++i) ASSERT_TRUE(Matches(draw(rng_, {})));
  }
}

INSTANTIATE_TEST_SUITE_P(Once, MovementTest, KernelTester::BestInstructionSet(),
                         KernelTester::Name);

using VectorMovementTest = KernelTester;

TEST_P(VectorMovementTest, ResizeBilinearAndArgMax) {
  for (const auto generator :
       {testing::RandomResizeBilinear, testing::RandomArgMax}) {
    for (int i = 0; i < 500; ++i) ASSERT_TRUE(Matches(generator(rng_, {})));
    for (int i = 0; i < 20; ++i) {
      ASSERT_TRUE(Matches(generator(rng_, {.elements = 60'000})));
    }
  }
  EXPECT_TRUE(kernels_used_.contains("resize_bilinear"));
  EXPECT_TRUE(kernels_used_.contains("arg_max"));
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, VectorMovementTest,
                         KernelTester::AllInstructionSets(),
                         KernelTester::Name);

}  // namespace
}  // namespace qconv::cpu
