// Property tests of the kernel that runs many layers in one launch. They skip
// where no device runs it.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "engine/graph/spec.h"
#include "engine/opencl/opencl_device.h"
#include "engine/ops/reductions/mean.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/random_elementwise.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cases/random_movement.h"
#include "engine/testing/cases/random_reductions.h"
#include "engine/testing/opencl/device_tester.h"
#include "engine/testing/opencl/nvidia_cases.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::opencl {
namespace {

using ::qconv::testing::RandomCase;

// The portable kernels take what the chain leaves, as they build least.
std::unique_ptr<OpenClDevice> ChainDevice() {
  return TestDevice({.variant = "portable",
                     .tile = 0,
                     .chains = true,
                     .skip_self_check = true});
}

class ChainKernelTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (std::ranges::count(Shared().info().kernels, "int8_mma") == 0)
      GTEST_SKIP() << "The device does not run the chain kernel.";
  }

  static OpenClDevice& Shared() {
    static OpenClDevice* const kDevice = ChainDevice().release();
    return *kDevice;
  }

  // Draws until the chain has done most of the work of `count` cases.
  static void Check(OpenClDevice& device, int count,
                    const std::function<RandomCase()>& draw) {
    int chained = 0;
    for (int i = 0; i < 100 * count && chained < count; ++i) {
      std::string kernel;
      ASSERT_TRUE(Matches(device, draw(), &kernel));
      if (kernel == "int8_chain") ++chained;
    }
    EXPECT_EQ(chained, count);
  }

  int Pick(const std::vector<int>& values) {
    return values[rng_() % values.size()];
  }

  std::mt19937 rng_{static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
};

TEST_F(ChainKernelTest, AnyConvolution) {
  Check(Shared(), 300, [&] { return Int8Case(rng_, {}); });
}

TEST_F(ChainKernelTest, GroupsOfAnySize) {
  Check(Shared(), 100, [&] {
    return Int8Case(rng_, {.groups = Pick({2, 3, 16, 40}),
                           .group_inputs = Pick({1, 2, 8, 24}),
                           .group_outputs = Pick({1, 3, 8, 24})});
  });
}

// From one step for each of many tiles to many steps for each warp of one.
TEST_F(ChainKernelTest, EverySplit) {
  Check(Shared(), 40, [&] {
    const int inputs = Pick({3, 16, 64, 200, 512, 1024});
    const int side = inputs < 100 ? Pick({9, 40, 90}) : Pick({3, 7});
    return Int8Case(rng_, {.height = side,
                           .width = side,
                           .groups = 1,
                           .group_inputs = inputs,
                           .group_outputs = Pick({10, 32, 72}),
                           .kernel_height = Pick({1, 3}),
                           .kernel_width = Pick({1, 3}),
                           .dilation = 1});
  });
}

TEST_F(ChainKernelTest, PairsAndTables) {
  for (const auto layer : {testing::RandomElementwise, testing::RandomLookup})
    Check(Shared(), 100, [&] { return layer(rng_, {}); });
  for (const Arithmetic arithmetic :
       {Arithmetic::kOnnxRuntime, Arithmetic::kLiteRt, Arithmetic::kXnnpack}) {
    for (const Operator op :
         {Operator::kAdd, Operator::kSubtract, Operator::kMultiply}) {
      Check(Shared(), 8,
            [&] { return testing::RandomEveryPair(rng_, arithmetic, op); });
    }
  }
}

TEST_F(ChainKernelTest, Pools) {
  for (const auto layer : {testing::RandomMaxPool, testing::RandomMean}) {
    Check(Shared(), 40, [&] {
      return layer(
          rng_, {.group_inputs = Pick({4, 32, 100}), .layout = Layout::kNhwc});
    });
  }
  Check(Shared(), 40, [&] {
    const int side = Pick({1, 7, 30});
    return testing::RandomAveragePool(rng_, {.height = side,
                                             .width = side,
                                             .group_inputs = Pick({4, 100}),
                                             .kernel_height = side,
                                             .kernel_width = side,
                                             .dilation = 1,
                                             .pad = 0,
                                             .layout = Layout::kNhwc});
  });
}

TEST_F(ChainKernelTest, MeansInOrder) {
  Check(Shared(), 40, [&] {
    const TensorInfo info = {
        .data_type = DataType::kInt8,
        .shape = {Pick({1, 3}), Pick({1, 49, 112, 113, 700, 3000}),
                  Pick({4, 32, 100})},
        .quantization = {{0.0371F}, {Pick({-128, -3, 90})}, std::nullopt}};
    RandomCase test;
    auto& bytes = *test.storage.emplace_back(
        std::make_unique<std::vector<uint8_t>>(ByteSize(info)));
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(rng_());
    test.inputs = {{info, bytes}};
    test.spec = SingleLayerModel(
        info,
        MeanSpec{.axes = {1},
                 .output = {.data_type = DataType::kInt8,
                            .quantization = {{0.0413F}, {-5}, std::nullopt}}});
    return test;
  });
}

TEST_F(ChainKernelTest, Dequantize) {
  Check(Shared(), 40, [&] { return testing::RandomDequantize(rng_, {}); });
}

TEST_F(ChainKernelTest, BatchNorm) {
  Check(Shared(), 100, [&] { return testing::RandomBatchNorm(rng_, {}); });
}

TEST_F(ChainKernelTest, Copies) {
  for (const auto layer : {testing::RandomConcatenate, testing::RandomSlice,
                           testing::RandomReshape, testing::RandomTranspose}) {
    Check(Shared(), 40,
          [&] { return layer(rng_, {.elements = Pick({600, 600, 100'000})}); });
  }
}

// Two devices are two contexts, which take turns on the card as processes do.
TEST_F(ChainKernelTest, RandomNetworksFromFourThreadsOnTwoDevices) {
  const std::unique_ptr<OpenClDevice> second = ChainDevice();
  std::vector<std::jthread> threads;
  for (OpenClDevice* const device :
       {&Shared(), &Shared(), second.get(), second.get()}) {
    threads.emplace_back([device, rng = std::mt19937(rng_())]() mutable {
      Check(*device, 60, [&] {
        return testing::RandomNetwork(rng, rng() % 4 == 0 ? 40 : 9);
      });
    });
  }
}

// The tensor-core kernels join tables and pairs, which the chain then does too.
TEST_F(ChainKernelTest, JoinedLayers) {
  const auto device = TestDevice({.variant = "int8_mma",
                                  .tile = 0,
                                  .chains = true,
                                  .skip_self_check = true});
  Check(*device, 24, [&] { return JoinedCase(rng_); });
}

}  // namespace
}  // namespace qconv::opencl
