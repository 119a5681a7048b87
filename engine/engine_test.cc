#include "engine/engine.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "engine/support/overload.h"
#include "engine/testing/fake_clock.h"
#include "engine/testing/fake_device.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv {
namespace {

using absl::StatusCode;
using Bytes = std::vector<uint8_t>;

TensorInfo Row(int64_t width, int64_t batch = 1) {
  return {.data_type = DataType::kInt8,
          .shape = {batch, 1, width, 1},
          .layout = Layout::kNhwc};
}

ModelSpec IdentitySpec() {
  static constexpr std::array<uint8_t, 1> kOne = {1};
  TensorView weights = {Row(1), kOne};
  weights.info.layout = Layout::kOhwi;
  return SingleLayerModel(Row(1), ConvSpec{.weights = weights});
}

struct Outcome {
  Bytes output;
  absl::StatusOr<RunStats> stats;
};

class EngineTest : public ::testing::Test {
 protected:
  void Start(const EngineOptions& options = {}) {
    std::vector<std::unique_ptr<Device>> devices;
    devices.emplace_back(cpu_ = new FakeDevice("cpu"));
    devices.emplace_back(gpu_ = new FakeDevice("opencl:0"));
    engine_.emplace(std::move(devices), options);
  }

  void StartWithAccelerators(int count, const EngineOptions& options = {}) {
    std::vector<std::unique_ptr<Device>> devices;
    devices.emplace_back(cpu_ = new FakeDevice("cpu"));
    for (int i = 0; i < count; ++i) {
      devices.emplace_back(gpus_.emplace_back(new FakeDevice(
          "opencl:" + std::to_string(i), 1, /*is_accelerator=*/true)));
    }
    engine_.emplace(std::move(devices), options, clock_);
  }

  std::future<absl::StatusOr<ModelHandle>> Load(LoadRequest request) {
    if (request.describe == nullptr) request.describe = IdentitySpec;
    std::promise<absl::StatusOr<ModelHandle>> promise;
    auto future = promise.get_future();
    engine_->Load(std::move(request),
                  [promise = std::move(promise)](auto model) mutable {
                    promise.set_value(std::move(model));
                  });
    return future;
  }

  ModelHandle Create(const std::string& id) {
    return Load({.id = id}).get().value();
  }

  std::future<Outcome> Run(ModelHandle model, Bytes input,
                           const std::string& device = "", int64_t batch = 1) {
    struct State {
      Bytes input;
      Bytes output;
      std::promise<Outcome> promise;
    };
    const auto state = std::make_shared<State>(std::move(input));
    auto future = state->promise.get_future();
    absl::StatusOr<PlannedRun> run =
        engine_->Plan({.model = std::move(model),
                       .inputs = {{Row(std::ssize(state->input) / batch, batch),
                                   state->input}},
                       .device = device});
    if (!run.ok()) {
      state->promise.set_value({{}, run.status()});
      return future;
    }
    state->output.resize(ByteSize(run->outputs[0]));
    engine_->Submit(*std::move(run), {state->output}, [state](auto stats) {
      state->promise.set_value({state->output, std::move(stats)});
    });
    return future;
  }

  FakeDevice* cpu_ = nullptr;
  FakeDevice* gpu_ = nullptr;
  std::vector<FakeDevice*> gpus_;
  FakeClock clock_;
  std::optional<Engine> engine_;
};

TEST_F(EngineTest, ConcurrentCreationsPrepareOnce) {
  Start();
  cpu_->Hold();
  std::vector<std::future<absl::StatusOr<ModelHandle>>> loads;
  for (const char* name : {"x", "y", "z"}) {
    loads.push_back(Load({.id = "a", .name = name}));
  }
  // Those that wait leave a thread for another model.
  loads.push_back(Load({.id = "b"}));
  cpu_->AwaitPrepares(2);
  // Another device has threads of its own.
  EXPECT_TRUE(Load({.id = "c", .device = "opencl"}).get().ok());
  cpu_->Release();
  const ModelHandle model = loads[0].get().value();
  EXPECT_EQ(loads[1].get().value(), model);
  EXPECT_EQ(loads[2].get().value(), model);
  EXPECT_TRUE(loads[3].get().ok());
  EXPECT_EQ(cpu_->prepare_count(), 2);
  EXPECT_THAT(engine_->models().NamesOf("a"),
              ::testing::ElementsAre("x", "y", "z"));
}

TEST_F(EngineTest, OnlyAModelThatIsHeldLoadsOnTheCallersThread) {
  Start();
  const auto loading_thread = [this] {
    const auto thread = std::make_shared<std::promise<std::thread::id>>();
    auto future = thread->get_future();
    engine_->Load({.id = "a", .describe = IdentitySpec}, [thread](const auto&) {
      thread->set_value(std::this_thread::get_id());
    });
    return future.get();
  };
  EXPECT_NE(loading_thread(), std::this_thread::get_id());
  EXPECT_EQ(loading_thread(), std::this_thread::get_id());
}

TEST_F(EngineTest, WrongAndCancelledModelsAreNotStored) {
  Start();
  const std::atomic<bool> cancelled = true;
  EXPECT_EQ(Load({.id = "a", .describe = [] { return ModelSpec(); }})
                .get()
                .status()
                .code(),
            StatusCode::kInvalidArgument);
  EXPECT_EQ(Load({.id = "b", .cancellation = {.flag = &cancelled}})
                .get()
                .status()
                .code(),
            StatusCode::kCancelled);
  EXPECT_TRUE(engine_->models().List("", 10).empty());
}

TEST_F(EngineTest, PacksForAnotherDeviceOnItsFirstUse) {
  Start();
  const ModelHandle model = Create("a");
  EXPECT_EQ(Run(model, {1}).get().stats->device, "cpu");
  EXPECT_EQ(gpu_->prepare_count(), 0);
  EXPECT_EQ(Run(model, {1}, "opencl").get().stats->device, "opencl:0");
  EXPECT_EQ(Run(model, {1, 2}, "opencl:0").get().output, (Bytes{1, 2}));
  EXPECT_EQ(gpu_->prepare_count(), 1);

  const absl::Status unknown = Run(model, {1}, "opencl:1").get().stats.status();
  EXPECT_EQ(unknown.code(), StatusCode::kInvalidArgument);
  EXPECT_THAT(unknown.message(), ::testing::HasSubstr("device"));
}

TEST_F(EngineTest, LayersNeitherShowNorEvictModels) {
  constexpr int64_t kOneModel = FakeDevice::kPackedBytes * 3 / 2;
  Start({.model_cache_bytes = kOneModel, .layer_cache_bytes = kOneModel});
  const ModelHandle model = Create("model");
  for (const char* id : {"a", "b", "b", "a"}) {
    ASSERT_TRUE(Load({.id = id, .retention = Retention::kLayer}).get().ok());
  }
  EXPECT_EQ(cpu_->prepare_count(), 4);
  EXPECT_THAT(engine_->models().List("", 10), ::testing::ElementsAre(model));
}

TEST_F(EngineTest, RunsALayerWithNoRoomInAnyCache) {
  Start({.layer_cache_bytes = 0, .plan_cache_bytes = 0});
  const ModelHandle layer =
      Load({.id = "a", .retention = Retention::kLayer}).get().value();
  EXPECT_EQ(Run(layer, {4, 5}).get().output, (Bytes{4, 5}));
}

TEST_F(EngineTest, LayersOutsideTheCacheAreSharedAndCounted) {
  Start({.layer_cache_bytes = 0,
         .uncached_model_bytes = FakeDevice::kPackedBytes * 3 / 2});
  const auto load = [this](const char* id) {
    return Load({.id = id, .retention = Retention::kLayer}).get();
  };
  ModelHandle held = load("a").value();
  EXPECT_EQ(load("a").value(), held);
  EXPECT_EQ(cpu_->prepare_count(), 1);
  EXPECT_TRUE(IsOverload(load("b").status()));
  held.reset();
  // A loader lets go of its model just after it has answered.
  while (engine_->uncached_models().used() > 0) std::this_thread::yield();
  EXPECT_TRUE(load("b").ok());
}

TEST_F(EngineTest, ALoneRequestIsNotRefusedForItsOwnModel) {
  Start({.layer_cache_bytes = 0, .uncached_model_bytes = 1});
  const ModelHandle layer =
      Load({.id = "a", .retention = Retention::kLayer}).get().value();
  while (engine_->uncached_models().used() > layer->SizeBytes())
    std::this_thread::yield();
  EXPECT_EQ(Run(layer, {4}, "opencl").get().output, Bytes{4});
}

TEST_F(EngineTest, AModelThatLeavesItsCacheCountsWhileItIsHeld) {
  Start();
  const ModelHandle model = Create("a");
  EXPECT_EQ(engine_->uncached_models().used(), 0);
  ASSERT_TRUE(engine_->models().Delete({.text = "a"}).ok());
  EXPECT_EQ(engine_->uncached_models().used(), model->SizeBytes());
}

TEST_F(EngineTest, RequestsOfOneSizeBatchWhateverTheirImageCount) {
  Start();
  const ModelHandle model = Create("a");
  cpu_->Hold();
  auto busy = Run(model, {0});
  cpu_->AwaitBatches(1);
  auto one = Run(model, {1, 2});
  auto wider = Run(model, {3, 4, 5});
  auto two = Run(model, {6, 7, 8, 9}, "", /*batch=*/2);
  cpu_->Release();
  EXPECT_TRUE(busy.get().stats.ok());
  EXPECT_EQ(one.get().output, (Bytes{1, 2}));
  EXPECT_EQ(wider.get().output, (Bytes{3, 4, 5}));
  EXPECT_EQ(two.get().output, (Bytes{6, 7, 8, 9}));
  EXPECT_EQ(cpu_->batches(),
            (std::vector<FakeDevice::Batch>{{0}, {1, 6, 8}, {3}}));
  EXPECT_EQ(cpu_->prepare_count(), 1);
}

TEST_F(EngineTest, ADeletedModelLivesUntilItsRequestsFinish) {
  Start();
  const std::weak_ptr<ServedModel> model = Create("a");
  cpu_->Hold();
  auto running = Run(model.lock(), {1});
  cpu_->AwaitBatches(1);
  auto queued = Run(model.lock(), {2});
  ASSERT_TRUE(engine_->models().Delete({.text = "a"}).ok());
  cpu_->Release();
  EXPECT_EQ(running.get().output, Bytes{1});
  EXPECT_EQ(queued.get().output, Bytes{2});
  engine_.reset();
  EXPECT_TRUE(model.expired());
}

TEST_F(EngineTest, VariantsLeaveWithTheirModel) {
  Start({.model_cache_bytes = FakeDevice::kPackedBytes * 3 / 2});
  const auto inspect = [this](const ModelHandle& model) {
    const auto loaded = std::make_shared<std::promise<bool>>();
    engine_->LoadSelection(
        model, {.all_tensors = true}, "", {},
        [loaded](const auto& variant) { loaded->set_value(variant.ok()); });
    return loaded->get_future().get();
  };
  ASSERT_TRUE(inspect(Create("a")));
  EXPECT_EQ(engine_->layers().size(), 1);
  const ModelHandle model = Create("b");
  EXPECT_EQ(engine_->eviction_count(), 1);
  EXPECT_EQ(engine_->layers().size(), 0);

  ASSERT_TRUE(inspect(model));
  ASSERT_TRUE(engine_->models().Delete({.text = "b"}).ok());
  EXPECT_EQ(engine_->layers().size(), 0);
  // A run that was accepted before the deletion leaves nothing behind.
  ASSERT_TRUE(inspect(model));
  EXPECT_EQ(engine_->layers().size(), 0);
  EXPECT_EQ(engine_->eviction_count(), 1);
}

TEST_F(EngineTest, PlanningChecksTheLimitsAndRunsNothing) {
  Start({.limits = {.output_bytes = 2}});
  const auto plan = [this](const Bytes& input) {
    return engine_->Plan(
        {.model = Create("a"), .inputs = {{Row(std::ssize(input)), input}}});
  };
  EXPECT_EQ(plan({1, 2, 3}).status().code(), StatusCode::kResourceExhausted);
  EXPECT_EQ(plan({1, 2}).value().outputs.at(0).shape, Row(2).shape);
  EXPECT_TRUE(cpu_->batches().empty());
}

TEST_F(EngineTest, ThreadsCreateRunEvictAndDeleteAtOnce) {
  Start({.model_cache_bytes = 5 * FakeDevice::kPackedBytes,
         .plan_cache_bytes = 4 * kCacheEntryBytes});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([this, t] {
      for (int i = 0; i < 200; ++i) {
        const std::string id = std::to_string((t + i) % 5);
        const Bytes input(1 + i % 3, static_cast<uint8_t>(i + t));
        auto run = Run(Create(id), input, i % 2 == 0 ? "cpu" : "opencl");
        if (i % 7 == 0) engine_->models().Delete({.text = id}).IgnoreError();
        engine_->DropCancelled();
        EXPECT_EQ(run.get().output, input);
      }
    });
  }
}

TEST_F(EngineTest, AcceleratorsShareTheLoad) {
  StartWithAccelerators(2);
  const ModelHandle model = Create("a");
  EXPECT_EQ(engine_->default_device().info().id, "opencl:0");
  gpus_[0]->Hold();
  auto held = Run(model, {1});
  EXPECT_EQ(Run(model, {2}).get().stats->device, "opencl:1");
  EXPECT_EQ(Run(model, {3}).get().stats->device, "opencl:1");
  gpus_[0]->Release();
  EXPECT_EQ(held.get().stats->device, "opencl:0");
  EXPECT_EQ(Run(model, {4}).get().stats->device, "opencl:0");
  EXPECT_EQ(cpu_->prepare_count(), 0);
}

TEST_F(EngineTest, TheHostServesUntilASlowAcceleratorIsReady) {
  StartWithAccelerators(1);
  gpus_[0]->PoseAsSlowToPrepare();
  gpus_[0]->Hold();
  const ModelHandle model = Create("a");
  gpus_[0]->AwaitPrepares(1);
  for (int i = 0; i < 3; ++i) {
    const Outcome outcome = Run(model, {7}).get();
    EXPECT_EQ(outcome.stats->device, "cpu");
    EXPECT_EQ(outcome.stats->fallback_cause, absl::OkStatus());
  }
  // A request that names the device waits for it.
  auto named = Run(model, {7}, "opencl");
  gpus_[0]->Release();
  EXPECT_EQ(named.get().stats->device, "opencl:0");
  EXPECT_EQ(Run(model, {7}).get().stats->device, "opencl:0");
  EXPECT_EQ(gpus_[0]->prepare_count(), 1);
  EXPECT_EQ(engine_->fallback_count(), 0);
}

TEST_F(EngineTest, AModelThatAnAcceleratorRefusesRunsOnTheHostForAWhile) {
  StartWithAccelerators(1);
  const absl::Status full = absl::ResourceExhaustedError("full");
  gpus_[0]->FailWith(full);
  const ModelHandle model = Create("a");
  const Outcome outcome = Run(model, {7}).get();
  EXPECT_EQ(outcome.output, Bytes{7});
  EXPECT_EQ(outcome.stats->device, "cpu");
  EXPECT_EQ(outcome.stats->fallback_cause, full);
  EXPECT_EQ(gpus_[0]->prepare_count(), 1);
  EXPECT_EQ(Run(model, {7}, "opencl").get().stats.status(), full);
  EXPECT_EQ(Load({.id = "b", .device = "opencl"}).get().status(), full);

  gpus_[0]->FailWith(absl::OkStatus());
  EXPECT_EQ(Run(model, {7}).get().stats->device, "cpu");
  clock_.Advance(kRefusalTime);
  EXPECT_EQ(Run(model, {7}).get().stats->device, "opencl:0");
  EXPECT_EQ(engine_->fallback_count(), 2);
}

TEST_F(EngineTest, ALostAcceleratorStopsBeingTheDefault) {
  StartWithAccelerators(2);
  const ModelHandle model = Create("a");
  const absl::Status lost = absl::UnavailableError("lost");
  gpus_[0]->Hold();
  auto running = Run(model, {7});
  gpus_[0]->AwaitBatches(1);
  gpus_[0]->FailWith(lost);
  gpus_[0]->Release();
  const Outcome outcome = running.get();
  EXPECT_EQ(outcome.output, Bytes{7});
  EXPECT_EQ(outcome.stats->device, "cpu");
  EXPECT_EQ(outcome.stats->fallback_cause, lost);

  EXPECT_EQ(engine_->default_device().info().id, "opencl:1");
  EXPECT_EQ(Run(model, {7}).get().stats->device, "opencl:1");
  EXPECT_EQ(Run(model, {7}, "opencl:0").get().stats.status(), lost);
  gpus_[1]->FailWith(lost);
  EXPECT_EQ(engine_->default_device().info().id, "cpu");
  EXPECT_EQ(Run(model, {7}).get().stats->fallback_cause, lost);
}

TEST_F(EngineTest, OverloadIsNoReasonToLeaveAnAccelerator) {
  StartWithAccelerators(1, {.batch = {.max_queued_requests = 1}});
  const ModelHandle model = Create("a");
  gpus_[0]->Hold();
  auto running = Run(model, {1});
  gpus_[0]->AwaitBatches(1);
  auto queued = Run(model, {2});
  EXPECT_TRUE(IsOverload(Run(model, {3}).get().stats.status()));
  gpus_[0]->Release();
  EXPECT_EQ(running.get().stats->device, "opencl:0");
  EXPECT_EQ(queued.get().stats->device, "opencl:0");
  EXPECT_EQ(engine_->fallback_count(), 0);
}

TEST(PlanCacheTest, KeepsTheRecentPlansThatFit) {
  const ServedModel model("a", Model::Create(IdentitySpec(), {}).value());
  PlanCache cache(8 * kCacheEntryBytes, {});
  const auto plan = [&](int64_t width) {
    return cache.Get(model, std::vector<TensorView>{{Row(width), {}}}).value();
  };
  const auto used_often = plan(1);
  const auto used_once = plan(2);
  for (int width = 3; width < 20; ++width) {
    EXPECT_NE(plan(width), used_often);
    EXPECT_EQ(plan(1), used_often);
  }
  EXPECT_NE(plan(2), used_once);
}

}  // namespace
}  // namespace qconv
