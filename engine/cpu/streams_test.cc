#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "engine/cpu/cpu_model.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/steps/schedule.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/reference_run.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/kernel_tester.h"
#include "gtest/gtest.h"

namespace qconv::cpu {
namespace {

// Large tensors with few weights, and then the reverse.
testing::RandomCase DeepNetwork(std::mt19937& rng, int64_t batch) {
  testing::RandomCase test;
  const auto random = [&](DataType type, Layout layout,
                          std::vector<int64_t> shape) {
    auto bytes = std::make_unique<std::vector<uint8_t>>(shape[0] * shape[1] *
                                                        shape[2] * shape[3]);
    for (uint8_t& byte : *bytes) byte = rng();
    return TensorView{{.data_type = type,
                       .shape = std::move(shape),
                       .layout = layout,
                       .quantization = {.scales = {1.F / 512}}},
                      *test.storage.emplace_back(std::move(bytes))};
  };
  const auto add = [&](LayerSpec layer) {
    const std::string input =
        test.spec.nodes.empty() ? "x" : test.spec.nodes.back().output;
    test.spec.nodes.push_back(
        {.inputs = {input}, .output = input + "'", .layer = std::move(layer)});
  };
  const auto add_conv = [&](int64_t inputs, int64_t outputs, int32_t stride) {
    add(ConvSpec{.weights = random(DataType::kInt8, Layout::kOhwi,
                                   {outputs, 1, 1, inputs}),
                 .window = {.strides = {stride, stride}},
                 .output = {.data_type = DataType::kInt8,
                            .quantization = {
                                .scales = {inputs > 500 ? 0.03F : 0.002F}}}});
  };
  test.inputs = {random(DataType::kInt8, Layout::kNhwc, {batch, 64, 64, 4})};
  test.inputs[0].info.name = "x";
  test.spec.inputs = {test.inputs[0].info};
  add_conv(4, 160, 1);
  add_conv(160, 2048, 64);
  add_conv(2048, 2048, 1);
  add_conv(2048, 64, 1);
  test.spec.outputs = {test.spec.nodes.back().output};
  return test;
}

class StreamsTest : public KernelTester {
 protected:
  // Three threads at once each run all of `test` as a stream.
  ::testing::AssertionResult StreamsMatch(const testing::RandomCase& test) {
    const auto model =
        std::make_shared<const Model>(Model::Create(test.spec, {}).value());
    const Plan plan = Plan::Create(*model, test.inputs, {}).value();
    const auto prepared =
        PrepareCpuModel(model, kernels(), {}, three_threads_).value();
    using Outputs = std::vector<std::vector<uint8_t>>;
    std::vector<OwnedTensor> tensors =
        RunReference(*model, test.inputs).value();
    Outputs expected;
    std::vector<Outputs> results(3);
    for (OwnedTensor& tensor : tensors) {
      for (Outputs& outputs : results) outputs.emplace_back(tensor.data.size());
      expected.push_back(std::move(tensor.data));
    }
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Outputs& outputs : results) {
      threads.emplace_back([&] {
        RequestImages request(
            *model, plan, test.inputs,
            std::vector<std::span<uint8_t>>(outputs.begin(), outputs.end()),
            nullptr);
        EXPECT_TRUE(prepared->ExecuteAsStream(plan, request.images()).ok());
        request.Finish();
      });
    }
    threads.clear();
    if (results == std::vector(results.size(), expected))
      return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << test.description;
  }
};

TEST_P(StreamsTest, RandomNetworksSideBySide) {
  for (int i = 0; i < 60; ++i)
    ASSERT_TRUE(StreamsMatch(testing::RandomNetwork(rng_, 12)));
}

TEST_P(StreamsTest, ImagesMeetAtTheStepsThatHaveMostlyWeights) {
  const testing::RandomCase test = DeepNetwork(rng_, /*batch=*/7);
  EXPECT_TRUE(Matches(test));
  EXPECT_TRUE(StreamsMatch(test));

  const Model model = Model::Create(test.spec, {}).value();
  const Plan plan = Plan::Create(model, test.inputs, {}).value();
  std::vector<std::unique_ptr<Driver>> drivers;
  drivers.reserve(model.operations.size());
  for (const Operation& operation : model.operations)
    drivers.push_back(Driver::Create(operation.layer, kernels(), {}).value());
  const Schedule schedule =
      Schedule::Create({model, model.Flow(), plan, drivers});
  EXPECT_EQ(schedule.first_deep_step, schedule.steps.size() - 3);
}

INSTANTIATE_TEST_SUITE_P(Cpu, StreamsTest, KernelTester::BestInstructionSet(),
                         KernelTester::Name);

}  // namespace
}  // namespace qconv::cpu
