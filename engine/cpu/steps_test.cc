#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/steps/band_step.h"
#include "engine/cpu/steps/conv_step.h"
#include "engine/cpu/steps/schedule.h"
#include "engine/cpu/steps/step.h"
#include "engine/cpu/threads/workers.h"
#include "engine/graph/dataflow.h"
#include "engine/model/arena.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/reference_run.h"
#include "engine/testing/cases/random_elementwise.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/kernel_tester.h"
#include "gtest/gtest.h"
#include "kernels/layers/any_layer.h"

namespace qconv::cpu {
namespace {

// A random network, ready to be run by steps that a test chooses.
struct Network {
  explicit Network(testing::RandomCase drawn) : test(std::move(drawn)) {}

  // The memory of the arenas is dirty.
  ::testing::AssertionResult RunsRight(const Schedule& schedule,
                                       Team team) const {
    const std::vector<OwnedTensor> expected =
        RunReference(model, test.inputs).value();
    std::vector<std::vector<uint8_t>> actual;
    actual.reserve(expected.size());
    for (const OwnedTensor& tensor : expected)
      actual.emplace_back(tensor.data.size());
    const RequestImages request(
        model, plan, test.inputs,
        std::vector<std::span<uint8_t>>(actual.begin(), actual.end()), nullptr);
    std::vector<uint8_t> arenas(
        request.images().size() * schedule.layout.size_bytes, 0xA5);
    for (const std::unique_ptr<Step>& step : schedule.steps) {
      step->Run({model, plan, schedule.layout, request.images(), arenas.data()},
                team);
    }
    for (size_t i = 0; i < expected.size(); ++i) {
      if (actual[i] != expected[i].data)
        return ::testing::AssertionFailure() << test.description;
    }
    return ::testing::AssertionSuccess();
  }

  const testing::RandomCase test;
  const Model model = Model::Create(test.spec, {}).value();
  const Dataflow flow = model.Flow();
  const Plan plan = Plan::Create(model, test.inputs, {}).value();
};

class StepsTest : public KernelTester {
 protected:
  // The reference does not know views, so it suits only a layout without them.
  std::vector<std::unique_ptr<Driver>> DriversOf(const Model& model,
                                                 bool some_on_reference) {
    std::vector<std::unique_ptr<Driver>> drivers;
    drivers.reserve(model.operations.size());
    for (const Operation& operation : model.operations) {
      drivers.push_back(
          ConvShapeOf(operation.layer) != nullptr || !some_on_reference ||
                  Draw(0, 3) > 0
              ? Driver::Create(operation.layer, kernels(), {}).value()
              : MakeReferenceDriver(operation.layer));
    }
    return drivers;
  }
};

TEST_P(StepsTest, RandomNetworks) {
  for (int i = 0; i < 150; ++i)
    ASSERT_TRUE(Matches(testing::RandomNetwork(rng_)));
}

TEST_P(StepsTest, PlanesOfFloatsAreQuantizedWhereTheyLie) {
  int claimed = 0;
  for (int i = 0; i < 60; ++i) {
    const int side = i % 4 == 0 ? 110 : 9;
    const testing::RandomCase test =
        testing::RandomQuantize(rng_, {.height = Draw(2, side),
                                       .width = Draw(side / 2, side),
                                       .group_inputs = Draw(2, 4),
                                       .layout = Layout::kNchw});
    ASSERT_TRUE(Matches(test));
    const Model model = Model::Create(test.spec, {}).value();
    if (IsPerTensor(std::get<Quantize>(model.operations[1].layer))) ++claimed;
  }
  EXPECT_GT(claimed, 10);
}

TEST_P(StepsTest, ABatchNormIsOneStep) {
  int claimed = 0;
  for (int i = 0; i < 400; ++i) {
    const Network network(testing::RandomBatchNorm(rng_, {}));
    ASSERT_TRUE(Matches(network.test));
    const auto drivers = DriversOf(network.model, /*some_on_reference=*/false);
    const Offer offer = {network.model, network.flow, network.plan, drivers};
    if (drivers.size() > 3 && ClaimSteps(offer).size() == 1) ++claimed;
  }
  EXPECT_GT(claimed, 80);
}

// Bands are claimed only for large images, so these are made by hand.
TEST_P(StepsTest, BandsOfAnyHeightEqualWholeImages) {
  int chains = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Network network(testing::RandomNetwork(rng_, 12));
    const Plan& plan = network.plan;
    const auto drivers = DriversOf(network.model, /*some_on_reference=*/true);
    const Offer offer = {network.model, network.flow, plan, drivers};
    std::vector<std::unique_ptr<Step>> steps;
    std::vector<OperationRun> runs;
    for (std::unique_ptr<Step>& step : ClaimSteps(offer)) {
      if (!runs.empty() && step->run().first < runs.back().end()) continue;
      std::vector<std::unique_ptr<ConvStep>> stages;
      for (int next = step->run().first;
           stages.size() < 3 && (stages.empty() || offer.ContinuesAt(next));) {
        std::unique_ptr<ConvStep> stage = ConvStep::Claim(offer, next);
        if (stage == nullptr || !stage->conv().RunsRows(plan.geometries[next]))
          break;
        next = stage->run().end();
        stages.push_back(std::move(stage));
      }
      if (stages.size() > 1) {
        step = std::make_unique<BandStep>(std::move(stages), Draw(1, 5));
        ++chains;
      }
      runs.push_back(step->run());
      steps.push_back(std::move(step));
    }
    ASSERT_TRUE(network.RunsRight(
        {std::move(steps),
         ArenaLayout::Create(network.model, plan.image_bytes, runs)},
        Team(three_threads_.first())));
  }
  EXPECT_GT(chains, 30);
}

// One thread takes each stripe to its end before it starts the next. So a step
// that needs another stripe's rows, or memory that one has used again, fails.
TEST_P(StepsTest, NoStripeDependsOnAnother) {
  int saved_steps = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const Network network(testing::RandomNetwork(rng_, 40));
    const auto drivers = DriversOf(network.model, /*some_on_reference=*/false);
    const Offer offer = {.model = network.model,
                         .flow = network.flow,
                         .plan = network.plan,
                         .drivers = drivers,
                         .threads = trial % 2 == 0 ? Draw(2, 5) : Draw(6, 16),
                         .is_lone_image = true,
                         .vectors = kernels().vectors};
    const Schedule schedule = Schedule::Create(offer);
    saved_steps +=
        static_cast<int>(ClaimSteps(offer).size() - schedule.steps.size());
    ASSERT_TRUE(network.RunsRight(
        schedule,
        Team((trial % 4 == 0 ? three_threads_ : one_thread_).first())));
  }
  EXPECT_GT(saved_steps, 50);
}

// The reference takes seconds over these, so one instruction set runs them.
using LargeStepsTest = KernelTester;

TEST_P(LargeStepsTest, RandomNetworks) {
  for (int i = 0; i < 6; ++i)
    ASSERT_TRUE(Matches(testing::RandomNetwork(rng_, 130)));
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, LargeStepsTest,
                         KernelTester::BestInstructionSet(),
                         KernelTester::Name);
INSTANTIATE_TEST_SUITE_P(InstructionSets, StepsTest,
                         KernelTester::AllInstructionSets(),
                         KernelTester::Name);

}  // namespace
}  // namespace qconv::cpu
