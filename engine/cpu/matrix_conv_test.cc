// The layers that a matrix unit runs: on AMX, and on its emulation.

#include <string>

#include "engine/testing/cases/random_elementwise.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/kernel_tester.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cpu/amx/emulated_amx.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

using ::qconv::testing::ConvDraw;
using ::qconv::testing::RandomInt8Conv;
using ::qconv::testing::WithRandomFollower;
using ::testing::ElementsAre;

// The first two instruction sets are AMX and the AVX-512 that emulates it.
class MatrixConvTest : public KernelTester {
 protected:
  MatrixConvTest() : kernels_(KernelTester::kernels()) {
    if (kernels_.byte_matrices.name == nullptr) {
      kernels_.byte_matrices = kEmulatedAmxKernel;
    }
  }

  const KernelSet& kernels() const override { return kernels_; }

  // Also that the matrix kernel ran.
  ::testing::AssertionResult MatchesOnMatrices(ConvDraw draw) {
    draw.groups = 1;
    const testing::RandomCase test = RandomInt8Conv(rng_, draw);
    kernels_used_.clear();
    ::testing::AssertionResult result = Matches(test);
    if (result) {
      EXPECT_THAT(kernels_used_, ElementsAre(kernels_.byte_matrices.name))
          << test.description;
    }
    return result;
  }

 private:
  KernelSet kernels_;
};

TEST_P(MatrixConvTest, AnyOptions) {
  for (int i = 0; i < 600; ++i) {
    ASSERT_TRUE(Matches(RandomInt8Conv(rng_, {.groups = 1,
                                              .group_inputs = Draw(1, 140),
                                              .group_outputs = Draw(1, 70)})));
  }
}

TEST_P(MatrixConvTest, PartEdges) {
  for (const int pixels :
       {1, 15, 16, 17, 31, 32, 33, 48, 49, 64, 65, 81, 129}) {
    for (const int outputs : {1, 15, 16, 17, 31, 32, 33, 48, 49, 65, 97, 160}) {
      // UINT8 in whole lines is read in place.
      for (const int inputs : {64 * Draw(1, 3), Draw(48, 130)}) {
        ASSERT_TRUE(MatchesOnMatrices({.height = 1,
                                       .width = pixels,
                                       .group_inputs = inputs,
                                       .group_outputs = outputs,
                                       .kernel_height = 1,
                                       .kernel_width = 1,
                                       .stride = 1,
                                       .pad = 0,
                                       .input_type = DataType::kUint8,
                                       .layout = Layout::kNhwc}));
      }
    }
  }
}

TEST_P(MatrixConvTest, TapGroupsOfEveryShape) {
  for (const int inputs : {1, 2, 3, 4, 8, 11, 21, 22, 32, 33, 64, 65}) {
    for (int i = 0; i < 40; ++i) {
      int rows = 0;
      int columns = 0;
      while (rows * columns * inputs < 48) {
        rows = Draw(1, 8);
        columns = Draw(1, 8);
      }
      ASSERT_TRUE(MatchesOnMatrices({.height = Draw(15, 20),
                                     .width = Draw(15, 20),
                                     .group_inputs = inputs,
                                     .group_outputs = Draw(2, 4),
                                     .kernel_height = rows,
                                     .kernel_width = columns,
                                     .stride = Draw(1, 4),
                                     .dilation = Draw(1, 2)}));
    }
  }
}

TEST_P(MatrixConvTest, WindowsThatMostlyMissTheImage) {
  for (int i = 0; i < 100; ++i) {
    const int pad = Draw(8, 3000);
    ASSERT_TRUE(MatchesOnMatrices({.group_inputs = Draw(48, 70),
                                   .group_outputs = Draw(1, 9),
                                   .kernel_height = Draw(1, 3),
                                   .kernel_width = Draw(1, 3),
                                   .stride = pad / Draw(1, 4) + Draw(0, 1),
                                   .dilation = Draw(1, 7),
                                   .pad = pad}));
  }
}

TEST_P(MatrixConvTest, ImagesOfManyTasks) {
  for (int i = 0; i < 18; ++i) {
    const bool wide = i % 3 == 0;
    const int taps = i % 2 == 0 ? 1 : 3;
    ASSERT_TRUE(
        MatchesOnMatrices({.height = wide ? 5 : Draw(30, 70),
                           .width = wide ? Draw(500, 1200) : Draw(20, 70),
                           .group_inputs = taps == 1 ? 64 : Draw(6, 24),
                           .group_outputs = Draw(1, 5),
                           .kernel_height = taps,
                           .kernel_width = taps,
                           .stride = Draw(1, 2),
                           .dilation = 1,
                           .pad = taps / 2}));
  }
}

TEST_P(MatrixConvTest, WeightsOfManyTasks) {
  for (int i = 0; i < 3; ++i) {
    ASSERT_TRUE(MatchesOnMatrices({.height = 3,
                                   .width = 3,
                                   .group_inputs = Draw(400, 500),
                                   .group_outputs = Draw(300, 400),
                                   .kernel_height = 3,
                                   .kernel_width = 3,
                                   .dilation = 1,
                                   .pad = 1}));
  }
}

TEST_P(MatrixConvTest, FollowersSeeEveryOutputOnce) {
  for (int i = 0; i < 40; ++i) {
    const int taps = i % 2 == 0 ? 1 : 3;
    const bool deep = i % 4 < 2;
    ASSERT_TRUE(Matches(WithRandomFollower(
        rng_, RandomInt8Conv(
                  rng_, {.height = deep ? 3 : Draw(10, 40),
                         .width = deep ? Draw(3, 9) : Draw(10, 40),
                         .groups = 1,
                         .group_inputs = deep ? 128 : Draw(48, 52),
                         .group_outputs = deep ? Draw(130, 260) : Draw(1, 9),
                         .kernel_height = taps,
                         .kernel_width = taps,
                         .dilation = 1,
                         .output_type =
                             i % 3 == 0 ? DataType::kFloat32 : DataType::kUint8,
                         .layout = Layout::kNhwc}))));
  }
}

// Large enough for stripes.
TEST_P(MatrixConvTest, RandomNetworks) {
  for (int i = 0; i < 60; ++i)
    ASSERT_TRUE(Matches(testing::RandomNetwork(rng_, 30)));
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, MatrixConvTest,
                         ::testing::Range(0, 2), KernelTester::Name);

}  // namespace
}  // namespace qconv::cpu
