#include "engine/scheduling/batcher.h"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <optional>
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

using std::chrono_literals::operator""ms;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAreArray;
using Batches = std::vector<FakeDevice::Batch>;

// Of plan 0. Plan 1 has four times as much.
constexpr int64_t kWork = 1 << 20;

// A request whose images are one byte each.
struct Request {
  uint8_t input = 0;
  uint8_t output = 0;
  const uint8_t* inputs = &input;
  uint8_t* outputs = &output;
  std::atomic<bool> cancelled = false;
  std::vector<Image> images;
  std::thread::id answered_on;
  std::shared_future<absl::StatusOr<RunStats>> result;

  absl::StatusCode code() const { return result.get().status().code(); }
  const RunStats& stats() const { return result.get().value(); }
};

struct Choices {
  int model = 0;
  int plan = 0;
  int images = 1;
  Time deadline = Time::max();
  Priority priority = Priority::kNormal;
  bool may_run_on_caller = false;
};

class BatcherTest : public ::testing::Test {
 protected:
  void Start(const BatchOptions& options = {}, int concurrent_batches = 1,
             bool preempts = false, int streams = 1) {
    device_.emplace("cpu", concurrent_batches);
    if (preempts) device_->PoseAsPreempting();
    device_->PoseAsStreaming(streams);
    for (int i = 0; i < 2; ++i) {
      models_.push_back(*device_->Prepare(nullptr, {}));
      plans_.push_back({.image_bytes = {1}, .work = kWork << 2 * i});
    }
    batcher_.emplace(*device_, options, clock_);
  }

  // Occupies the device with a batch {0}, until it is released.
  void StartBusy(const BatchOptions& options = {}) {
    Start(options);
    device_->Hold();
    Submit(0);
    device_->AwaitBatches(1);
  }

  // The same on a device with four streams, of two images at most.
  // Each of their images is expected to take 40 ms.
  void StartBusyWithStreams() {
    SetPace(10ms);
    Start({.max_size = 8}, /*concurrent_batches=*/1, /*preempts=*/true,
          /*streams=*/4);
    device_->Hold();
    Submit(0);
    device_->AwaitBatches(1);
  }

  // Leaves {1} to {4} running as its streams.
  void StartStreams() {
    StartBusyWithStreams();
    for (int tag = 1; tag <= 4; ++tag) Submit(tag);
    device_->ReleaseOnly(0);
    device_->AwaitBatches(5);
  }

  // As if model 0 had been seen to take that long on plan 0.
  void SetPace(std::chrono::nanoseconds per_image) {
    for (int i = 0; i < 2; ++i)
      paces_[0].Add(kWork, per_image, clock_.Now(), clock_.Now());
  }

  Request& Submit(uint8_t tag, const Choices& choices = {}) {
    Request& request = requests_.emplace_back();
    request.input = tag;
    request.images.assign(choices.images, {.inputs = &request.inputs,
                                           .outputs = &request.outputs,
                                           .cancelled = &request.cancelled});
    std::promise<absl::StatusOr<RunStats>> promise;
    request.result = promise.get_future();
    batcher_->Submit(
        {.model = models_[choices.model].get(),
         .plan = &plans_[choices.plan],
         .estimate = &paces_[choices.model],
         .images = request.images,
         .cancellation = {choices.deadline, &request.cancelled},
         .priority = choices.priority,
         .may_run_on_caller = choices.may_run_on_caller,
         .done = [&request, promise = std::move(promise)](auto stats) mutable {
           request.answered_on = std::this_thread::get_id();
           promise.set_value(std::move(stats));
         }});
    return request;
  }

  Batches Drain() {
    device_->Release();
    for (const Request& request : requests_) request.result.wait();
    return device_->batches();
  }

  FakeClock clock_;
  std::optional<FakeDevice> device_;
  std::vector<std::unique_ptr<PreparedModel>> models_;
  std::vector<Plan> plans_;
  std::array<LatencyEstimate, 2> paces_;
  std::deque<Request> requests_;
  std::optional<Batcher> batcher_;
};

TEST_F(BatcherTest, OnlyARequestKnownToBeShortRunsOnItsCaller) {
  Start();
  const auto runs_here = [this](const Choices& choices) {
    const Request& request = Submit(1, choices);
    EXPECT_EQ(request.code(), absl::StatusCode::kOk);
    return request.answered_on == std::this_thread::get_id();
  };
  EXPECT_FALSE(runs_here({.may_run_on_caller = true}));
  SetPace(kMaxCallerTime);
  EXPECT_TRUE(runs_here({.may_run_on_caller = true}));
  SetPace(kMaxCallerTime);
  EXPECT_FALSE(runs_here({.images = 2, .may_run_on_caller = true}));
  SetPace(kMaxCallerTime);
  EXPECT_FALSE(runs_here({}));
}

TEST_F(BatcherTest, LoneRequestRunsWithoutTimePassing) {
  Start();
  const Request& request = Submit(7);
  EXPECT_EQ(request.stats().batch_size, 1);
  EXPECT_EQ(request.stats().device, "cpu");
  EXPECT_EQ(request.stats().kernel, "copy");
  EXPECT_EQ(request.output, 7);
}

TEST_F(BatcherTest, WhatArrivesWhileBusyFormsTheNextBatch) {
  StartBusy();
  const Request& first = Submit(1);
  clock_.Advance(3ms);
  const Request& second = Submit(2, {.images = 2});
  clock_.Advance(4ms);
  EXPECT_EQ(Drain(), (Batches{{0}, {1, 2, 2}}));
  EXPECT_EQ(first.output, 1);
  EXPECT_EQ(second.output, 2);
  EXPECT_EQ(first.stats().batch_size, 3);
  EXPECT_EQ(first.stats().queue_time, 7ms);
  EXPECT_EQ(second.stats().queue_time, 4ms);
  EXPECT_EQ(requests_[0].stats().compute_time, 7ms);
}

TEST_F(BatcherTest, OnlyOneModelAndPlanShareABatch) {
  StartBusy();
  Submit(1);
  Submit(2, {.plan = 1});
  Submit(3, {.model = 1});
  Submit(4);
  EXPECT_EQ(Drain(), (Batches{{0}, {1, 4}, {3}, {2}}));
}

TEST_F(BatcherTest, BatchesStayWithinTheMaximumButNeverSplitARequest) {
  StartBusy({.max_size = 3});
  Submit(1, {.images = 2});
  Submit(2, {.images = 4});
  Submit(3);
  Submit(4);
  EXPECT_EQ(Drain(), (Batches{{0}, {1, 1, 3}, {2, 2, 2, 2}, {4}}));
}

TEST_F(BatcherTest, ModelsTakeTurns) {
  StartBusy({.max_size = 1});
  for (const uint8_t tag : {1, 2, 3}) Submit(tag);
  for (const uint8_t tag : {11, 12}) Submit(tag, {.model = 1});
  EXPECT_EQ(Drain(), (Batches{{0}, {1}, {11}, {2}, {12}, {3}}));
}

TEST_F(BatcherTest, AFullQueueRefusesOnlyItsOwnModel) {
  StartBusy({.max_queued_requests = 2});
  Submit(1);
  Submit(2);
  EXPECT_TRUE(IsOverload(Submit(3).result.get().status()));
  Submit(4, {.model = 1});
  EXPECT_EQ(Drain(), (Batches{{0}, {1, 2}, {4}}));
}

TEST_F(BatcherTest, HigherPrioritiesGoFirstAndModelsTakeTurnsWithinOne) {
  StartBusy({.max_size = 1});
  Submit(1, {.priority = Priority::kLow});
  Submit(2);
  for (const uint8_t tag : {3, 4}) Submit(tag, {.priority = Priority::kHigh});
  Submit(5, {.model = 1, .priority = Priority::kHigh});
  EXPECT_EQ(Drain(), (Batches{{0}, {3}, {5}, {4}, {2}, {1}}));
}

TEST_F(BatcherTest, EachPriorityLeavesRoomForThoseAbove) {
  StartBusy({.max_queued_requests = 8});
  for (const Priority priority :
       {Priority::kLow, Priority::kNormal, Priority::kHigh}) {
    for (int i = 0; i < 8; ++i) {
      Submit(1 + static_cast<int>(priority), {.priority = priority});
    }
  }
  EXPECT_EQ(Drain(), (Batches{{0}, {3}, {2, 2, 2}, {1, 1, 1, 1}}));
}

TEST_F(BatcherTest, RefusesAtOnceWhatWouldExpireInTheQueue) {
  SetPace(20ms);
  StartBusy();
  const Time deadline = clock_.Now() + 100ms;
  for (const uint8_t tag : {1, 2}) Submit(tag, {.deadline = deadline});
  EXPECT_TRUE(
      IsOverload(Submit(3, {.deadline = deadline}).result.get().status()));
  Submit(4, {.deadline = deadline, .priority = Priority::kHigh});
  Submit(5);
  EXPECT_EQ(Drain(), (Batches{{0}, {4}, {1, 2, 5}}));
}

TEST_F(BatcherTest, AnotherModelsLongQueueCostsOnlyItsTurns) {
  SetPace(20ms);
  StartBusy({.max_size = 1});
  for (int i = 0; i < 50; ++i) Submit(1);
  Submit(2, {.model = 1, .deadline = clock_.Now() + 100ms});
  EXPECT_THAT(Drain()[2], ::testing::ElementsAre(2));
}

TEST_F(BatcherTest, ABatchEndsBeforeItsEarliestDeadline) {
  SetPace(20ms);
  StartBusy();
  Submit(1, {.deadline = clock_.Now() + 70ms});
  for (const uint8_t tag : {2, 3, 4}) Submit(tag);
  EXPECT_EQ(Drain(), (Batches{{0}, {1, 2}, {3, 4}}));
}

TEST_F(BatcherTest, ARequestThatFellBehindIsNotStarted) {
  SetPace(20ms);
  StartBusy();
  const Request& late = Submit(1, {.deadline = clock_.Now() + 70ms});
  clock_.Advance(60ms);
  EXPECT_EQ(Drain(), (Batches{{0}}));
  EXPECT_TRUE(IsOverload(late.result.get().status()));
}

TEST_F(BatcherTest, AnIdleDeviceTriesAnyDeadlineAndLearnsFromIt) {
  SetPace(1000ms);
  Start();
  for (int i = 1; i <= 2; ++i) {
    device_->Hold();
    const Request& request =
        Submit(1, {.images = 2, .deadline = clock_.Now() + 50ms});
    device_->AwaitBatches(i);
    clock_.Advance(40ms);
    Drain();
    EXPECT_EQ(request.code(), absl::StatusCode::kOk);
  }
  EXPECT_EQ(paces_[0].PerImage(kWork, clock_.Now()), 20ms);
  EXPECT_EQ(
      paces_[0].PerImage(kWork, clock_.Now() + LatencyEstimate::kLifetime),
      0ms);
}

TEST_F(BatcherTest, DelayHoldsABatchUntilItIsFullOrDue) {
  Start({.max_size = 2, .delay = 10ms});
  const Request& waiting = Submit(1);
  clock_.Advance(9ms);
  Submit(2, {.model = 1});
  Submit(3, {.model = 1}).result.wait();
  EXPECT_EQ(device_->batches(), (Batches{{2, 3}}));
  clock_.Advance(1ms);
  EXPECT_EQ(waiting.stats().queue_time, 10ms);
}

TEST_F(BatcherTest, ExpiredAndCancelledRequestsLeaveBeforeTheyRun) {
  StartBusy();
  const Request& expired = Submit(1, {.deadline = clock_.Now() + 5ms});
  Request& cancelled = Submit(2);
  const Request& in_time = Submit(3, {.deadline = clock_.Now() + 6ms});
  cancelled.cancelled = true;
  clock_.Advance(5ms);
  EXPECT_EQ(Drain(), (Batches{{0}, {3}}));
  EXPECT_EQ(expired.code(), absl::StatusCode::kDeadlineExceeded);
  EXPECT_EQ(cancelled.code(), absl::StatusCode::kCancelled);
  EXPECT_EQ(in_time.code(), absl::StatusCode::kOk);
}

TEST_F(BatcherTest, DropCancelledFreesAPlaceWhileTheDeviceIsBusy) {
  StartBusy({.max_queued_requests = 1});
  Request& cancelled = Submit(1);
  cancelled.cancelled = true;
  batcher_->DropCancelled();
  EXPECT_EQ(cancelled.code(), absl::StatusCode::kCancelled);
  Submit(2);
  EXPECT_EQ(Drain(), (Batches{{0}, {2}}));
}

TEST_F(BatcherTest, CancellingARunningRequestSparesTheOthers) {
  Start({.max_size = 2, .delay = 10ms});
  device_->Hold();
  Request& cancelled = Submit(1);
  const Request& other = Submit(2);
  device_->AwaitBatches(1);
  cancelled.cancelled = true;
  Drain();
  EXPECT_EQ(cancelled.code(), absl::StatusCode::kCancelled);
  EXPECT_EQ(other.code(), absl::StatusCode::kOk);
  EXPECT_EQ(other.output, 2);
}

TEST_F(BatcherTest, AFailureTouchesNoOtherMember) {
  StartBusy();
  const Request& bad = Submit(FakeDevice::kPoison);
  const Request& good = Submit(2);
  Drain();
  EXPECT_EQ(bad.code(), absl::StatusCode::kInternal);
  EXPECT_EQ(good.code(), absl::StatusCode::kOk);
  EXPECT_EQ(good.output, 2);
}

TEST_F(BatcherTest, RunsAsManyBatchesAsTheDeviceTakes) {
  Start({.max_size = 1}, /*concurrent_batches=*/2);
  device_->Hold();
  Submit(1);
  Submit(2);
  device_->AwaitBatches(2);
  EXPECT_THAT(Drain(), UnorderedElementsAreArray(Batches{{1}, {2}}));
}

TEST_F(BatcherTest, ANewSizeIsEstimatedByItsWork) {
  SetPace(20ms);
  StartBusy();
  const Time deadline = clock_.Now() + 100ms;
  EXPECT_TRUE(IsOverload(
      Submit(1, {.plan = 1, .deadline = deadline}).result.get().status()));
  Submit(2, {.plan = 1, .deadline = deadline + 20ms});
  EXPECT_EQ(Drain(), (Batches{{0}, {2}}));
}

TEST_F(BatcherTest, EachHigherPriorityStartsAtOnceOnADeviceThatPreempts) {
  Start({}, /*concurrent_batches=*/1, /*preempts=*/true);
  device_->Hold();
  int started = 0;
  for (const Priority priority :
       {Priority::kLow, Priority::kNormal, Priority::kHigh}) {
    Submit(++started, {.priority = priority});
    device_->AwaitBatches(started);
    Submit(9, {.priority = Priority::kLow});
  }
  EXPECT_EQ(Drain(), (Batches{{1}, {2}, {3}, {9, 9, 9}}));
}

TEST_F(BatcherTest, LowPriorityLeavesABatchToTheOthers) {
  Start({.max_size = 1}, /*concurrent_batches=*/2);
  device_->Hold();
  Submit(1, {.priority = Priority::kLow});
  device_->AwaitBatches(1);
  Submit(2, {.priority = Priority::kLow});
  Submit(3);
  device_->AwaitBatches(2);
  EXPECT_EQ(Drain(), (Batches{{1}, {3}, {2}}));
}

TEST_F(BatcherTest, ALightLoadKeepsTheWholeDevice) {
  StartBusyWithStreams();
  Submit(1);
  Submit(2);
  EXPECT_EQ(Drain(), (Batches{{0}, {1, 2}}));
  EXPECT_THAT(device_->streamed(), IsEmpty());
}

TEST_F(BatcherTest, AStreamTakesTheNextRequestWhileTheOthersRun) {
  StartStreams();
  const Request& next = Submit(5);
  device_->ReleaseOnly(2);
  device_->ReleaseOnly(5);
  EXPECT_EQ(next.stats().batch_size, 1);
  Drain();
  EXPECT_THAT(device_->streamed(),
              UnorderedElementsAreArray(Batches{{1}, {2}, {3}, {4}, {5}}));
}

TEST_F(BatcherTest, AStreamTakesItsShareOfALongQueueWithinTheMaximum) {
  StartStreams();
  for (int i = 0; i < 20; ++i) Submit(9);
  device_->ReleaseOnly(1);
  device_->AwaitBatches(6);
  EXPECT_EQ(device_->streamed().back(), (FakeDevice::Batch{9, 9}));
  Drain();
}

TEST_F(BatcherTest, TheRestOfABurstAndTheNextLoneRequestGetTheWholeDevice) {
  StartStreams();
  Submit(5);
  Submit(6);
  clock_.Advance(10ms);
  EXPECT_EQ(Drain().back(), (FakeDevice::Batch{5, 6}));
  Submit(7).result.wait();
  EXPECT_EQ(device_->streamed().size(), 4);
}

TEST_F(BatcherTest, ALargeRequestEndsTheStreams) {
  StartStreams();
  Submit(5);
  Submit(6, {.images = 3});
  Submit(7);
  EXPECT_EQ(Drain().back(), (FakeDevice::Batch{5, 6, 6, 6, 7}));
  EXPECT_EQ(device_->streamed().size(), 4);
}

TEST_F(BatcherTest, ADeadlineTooNearForOneThreadGetsTheWholeDevice) {
  StartStreams();
  // The streams take 40 ms more, and so would this on one.
  Submit(5, {.deadline = clock_.Now() + 100ms});
  EXPECT_EQ(Drain().back(), (FakeDevice::Batch{5}));
  EXPECT_EQ(device_->streamed().size(), 4);
}

TEST_F(BatcherTest, ARequestThatCannotOutwaitTheStreamsIsRefusedAndEndsNone) {
  StartStreams();
  device_->ReleaseOnly(1);
  requests_[1].result.wait();
  SetPace(10ms);
  // A thread is free, but too slow, and the others take 40 ms more.
  EXPECT_TRUE(IsOverload(
      Submit(5, {.deadline = clock_.Now() + 50ms}).result.get().status()));
  Submit(6);
  device_->AwaitBatches(6);
  EXPECT_EQ(device_->streamed().back(), (FakeDevice::Batch{6}));
  Drain();
}

TEST_F(BatcherTest, LongOrUnknownWorkTakesNoStream) {
  StartStreams();
  // Four times as much as the others: 160 ms on one thread.
  for (int i = 0; i < 2; ++i)
    paces_[0].Add(4 * kWork, 40ms, clock_.Now(), clock_.Now());
  for (int i = 0; i < 4; ++i) Submit(5, {.plan = 1});
  Drain();
  device_->Hold();
  for (int i = 0; i < 8; ++i) Submit(6, {.model = 1});
  Drain();
  EXPECT_EQ(device_->streamed().size(), 4);
}

TEST_F(BatcherTest, WorkNearTheLongestForAStreamStartsNone) {
  StartBusyWithStreams();
  SetPace(20ms);
  for (int tag = 1; tag <= 4; ++tag) Submit(tag);
  EXPECT_EQ(Drain(), (Batches{{0}, {1, 2, 3, 4}}));
}

TEST_F(BatcherTest, WorkNearTheLongestForAStreamEndsNone) {
  StartStreams();
  SetPace(20ms);
  Submit(5);
  Drain();
  EXPECT_EQ(device_->streamed().size(), 5);
}

TEST_F(BatcherTest, LowPriorityIsNotChargedForTheTimeOfAnyStream) {
  Start({.max_size = 8}, /*concurrent_batches=*/1, /*preempts=*/true,
        /*streams=*/4);
  paces_[1].Add(kWork, 1ms, clock_.Now(), clock_.Now());
  SetPace(10ms);
  device_->Hold();
  Submit(9, {.model = 1, .priority = Priority::kLow});
  device_->AwaitBatches(1);
  Submit(0);
  device_->AwaitBatches(2);
  for (int tag = 1; tag <= 3; ++tag) Submit(tag);
  device_->ReleaseOnly(0);
  device_->AwaitBatches(5);
  clock_.Advance(40ms);
  for (int tag = 1; tag <= 3; ++tag) {
    device_->ReleaseOnly(tag);
    requests_[tag + 1].result.wait();
  }
  clock_.Advance(1ms);
  Drain();
  paces_[1].Add(kWork, 50ms, clock_.Now(), clock_.Now());
  // The median of those two and its own.
  EXPECT_EQ(paces_[1].PerImage(kWork, clock_.Now()), 1ms);
}

TEST_F(BatcherTest, StreamsCountAsOneBatchInTheEstimate) {
  StartStreams();
  clock_.Advance(80ms);
  Drain();
  EXPECT_EQ(paces_[0].PerImage(kWork, clock_.Now()), 20ms);
}

TEST_F(BatcherTest, HighPriorityOvertakesStreamsAndLowWaitsForThem) {
  StartStreams();
  Submit(5, {.priority = Priority::kLow});
  device_->ReleaseOnly(6);
  Submit(6, {.priority = Priority::kHigh}).result.wait();
  EXPECT_EQ(Drain().back(), (FakeDevice::Batch{5}));
  EXPECT_EQ(device_->streamed().size(), 4);
}

TEST_F(BatcherTest, AFailedAllocationFailsOneRequest) {
  StartBusy();
  const Request& large = Submit(FakeDevice::kTooLarge);
  const Request& other = Submit(2);
  Drain();
  EXPECT_TRUE(IsOverload(large.result.get().status()));
  EXPECT_EQ(other.output, 2);
}

TEST_F(BatcherTest, DestructionAnswersQueuedRequests) {
  Start({.delay = 10ms});
  const Request& request = Submit(1);
  batcher_.reset();
  EXPECT_EQ(request.code(), absl::StatusCode::kUnavailable);
}

}  // namespace
}  // namespace qconv
