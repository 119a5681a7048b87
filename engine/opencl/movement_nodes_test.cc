// Property tests of the nodes of movement.proto, on opencl:0.

#include <random>

#include "absl/status/status.h"
#include "engine/opencl/opencl_device.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cases/random_movement.h"
#include "engine/testing/opencl/device_tester.h"
#include "gtest/gtest.h"
#include "kernels/layers/movement.h"

namespace qconv::opencl {
namespace {

using ::qconv::testing::kMovementGenerators;

class MovementNodesTest : public ::testing::Test {
 protected:
  // Shared, so that each of its programs is built once.
  static OpenClDevice& Portable() {
    static OpenClDevice* const kDevice =
        TestDevice({.variant = "portable", .tile = 0}).release();
    return *kDevice;
  }

  std::mt19937 rng_{static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
};

TEST_F(MovementNodesTest, EveryNode) {
  for (const auto generator : kMovementGenerators) {
    for (int i = 0; i < 300; ++i) {
      ASSERT_TRUE(Matches(Portable(), generator(rng_, {})));
    }
  }
}

// Its positions are far enough out for an inexact division to show.
TEST_F(MovementNodesTest, LargeResize) {
  for (int i = 0; i < 40; ++i) {
    ASSERT_TRUE(
        Matches(Portable(), testing::RandomResize(rng_, {.elements = 20'000})));
    ASSERT_TRUE(Matches(
        Portable(), testing::RandomResizeBilinear(rng_, {.elements = 20'000})));
  }
}

// Its lines are many enough that not every one gets a team of work items.
TEST_F(MovementNodesTest, LargeArgMax) {
  for (int i = 0; i < 40; ++i) {
    ASSERT_TRUE(
        Matches(Portable(), testing::RandomArgMax(rng_, {.elements = 60'000})));
  }
}

TEST_F(MovementNodesTest, RandomNetworks) {
  for (int i = 0; i < 40; ++i)
    ASSERT_TRUE(Matches(Portable(), testing::RandomNetwork(rng_)));
}

// Each input of a concatenation has a size of its own.
TEST_F(MovementNodesTest, TunesAConcatenation) {
  for (int i = 0; i < 10; ++i) {
    const testing::RandomCase test =
        testing::RandomConcatenate(rng_, {.elements = 50'000, .inputs = 3});
    const auto run = CaseRun::Create(test).value();
    const auto model = Portable().PrepareOpenCl(run->model, {}).value();
    const auto steps = model->Tune(run->plan, run->images->images()).value();
    for (const auto& tiles : steps) {
      EXPECT_EQ(tiles.at(0).seconds.status(), absl::OkStatus());
    }
  }
}

TEST_F(MovementNodesTest, TheMostInputs) {
  for (int i = 0; i < 3; ++i) {
    ASSERT_TRUE(
        Matches(Portable(), testing::RandomConcatenate(
                                rng_, {.inputs = Concatenation::kMaxInputs})));
  }
}

}  // namespace
}  // namespace qconv::opencl
