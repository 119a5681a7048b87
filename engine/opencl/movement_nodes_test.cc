// Property tests of the nodes of movement.proto, on opencl:0.

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "engine/graph/spec.h"
#include "engine/opencl/opencl_device.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/movement/transpose.h"
#include "engine/ops/reductions/arg_max.h"
#include "engine/tensor/tensor.h"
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

TEST_F(MovementNodesTest, AResizeTakesTheEndOfASegmenter) {
  const auto draw = [this] { return rng_() % 2 == 0; };
  std::map<std::string, int> kernels;
  for (int i = 0; i < 200; ++i) {
    testing::RandomCase test =
        testing::RandomResizeBilinear(rng_, {.elements = 2000});
    const TensorInfo& input = test.spec.inputs.front();
    if (!Is8Bit(input.data_type)) continue;
    NodeSpec end = {.inputs = test.spec.outputs,
                    .output = "end",
                    .layer = DequantizeSpec{}};
    if (draw()) {
      const bool is_open = std::ranges::count(input.shape, kAnySize) > 0;
      end.layer =
          ArgMaxSpec{.axis = ChannelAxis(input),
                     .keep_axis = is_open || draw(),
                     .data_type = draw() ? DataType::kInt32 : DataType::kInt64,
                     .smallest = draw(),
                     .last = draw()};
    }
    test.spec.nodes.push_back(end);
    test.spec.outputs = {end.output};
    std::string kernel;
    ASSERT_TRUE(Matches(Portable(), test, &kernel));
    ++kernels[kernel];
  }
  EXPECT_GE(kernels["resize_bilinear+arg_max"], 10);
  EXPECT_GE(kernels["resize_bilinear+planes+dequantize"], 3);
}

// Its lines are many enough that not every one gets a team of work items.
TEST_F(MovementNodesTest, LargeArgMax) {
  for (int i = 0; i < 40; ++i) {
    ASSERT_TRUE(
        Matches(Portable(), testing::RandomArgMax(rng_, {.elements = 60'000})));
  }
}

// Several work items share a long run that is not of whole words.
TEST_F(MovementNodesTest, SlicesOfLongOddRows) {
  for (const int64_t width : {33, 34, 91, 1025, 1027}) {
    const TensorInfo info = {.data_type = DataType::kUint8,
                             .shape = {3, 5, width}};
    std::vector<uint8_t> bytes(ByteSize(info));
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(rng_());
    testing::RandomCase test;
    test.inputs = {{info, bytes}};
    test.spec = SingleLayerModel(info, SliceSpec{{0, 1}, {5, width - 2}});
    ASSERT_TRUE(Matches(Portable(), test)) << width;
  }
}

// Bytes whose axes are multiples of four move in blocks.
TEST_F(MovementNodesTest, TransposesOfWholeBlocks) {
  std::vector<int32_t> order = {0, 1, 2, 3, 4};
  do {
    const TensorInfo info = {.data_type = DataType::kUint8,
                             .shape = {2, 8, 3, 4, 20}};
    std::vector<uint8_t> bytes(ByteSize(info));
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(rng_());
    testing::RandomCase test;
    test.inputs = {{info, bytes}};
    test.spec = SingleLayerModel(info, TransposeSpec{order});
    ASSERT_TRUE(Matches(Portable(), test));
  } while (std::next_permutation(order.begin() + 1, order.end()));
}

TEST_F(MovementNodesTest, RandomNetworks) {
  for (int i = 0; i < 40; ++i)
    ASSERT_TRUE(Matches(Portable(), testing::RandomNetwork(rng_)));
}

// The batch decides between chains, blocks and separate launches.
TEST_F(MovementNodesTest, RandomNetworksByDefaultAtEachBatch) {
  const auto device = TestDevice({});
  for (int i = 0; i < 8; ++i) {
    testing::RandomCase test = testing::RandomNetwork(rng_, /*side=*/8);
    TensorInfo& info = test.spec.inputs.front();
    for (const int64_t batch : {1, 5, 128}) {
      info.shape[0] = batch;
      std::vector<uint8_t> bytes(ByteSize(info));
      for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(rng_());
      test.inputs = {{info, bytes}};
      ASSERT_TRUE(Matches(*device, test)) << batch;
    }
  }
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
