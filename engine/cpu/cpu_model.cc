#include "engine/cpu/cpu_model.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/steps/frame.h"
#include "engine/cpu/steps/schedule.h"
#include "engine/cpu/steps/step.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/size_cache.h"
#include "engine/support/clock.h"
#include "engine/support/overload.h"
#include "engine/tensor/limits.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/any_layer.h"

namespace qconv::cpu {
namespace {

// Images go through all the steps in groups whose intermediates stay in a
// core's level 2 cache.
constexpr int64_t kArenaBytesPerThread = 1 << 20;

// A few layers are better served by their drivers' own division of a batch, and
// a large image by all the threads, with one arena.
constexpr size_t kLeastStreamOperations = 4;
constexpr int64_t kMaxStreamArenaBytes = 4 << 20;

int64_t GroupSize(const Schedule& schedule, int threads) {
  return std::max<int64_t>(
      kArenaBytesPerThread * threads / (schedule.layout.size_bytes + 1), 1);
}

// The most images that a stream takes through its deep steps together.
int64_t StreamGroupSize(const Schedule& schedule) {
  const int64_t sharing_weights =
      schedule.first_deep_step < schedule.steps.size()
          ? std::min<int64_t>(
                2 * kMaxStreamArenaBytes / (schedule.layout.size_bytes + 1), 4)
          : 1;
  return std::max(GroupSize(schedule, /*threads=*/1), sharing_weights);
}

// What a model is charged for all the schedules that it may keep.
int64_t ScheduleBytes(const Model& model, int threads) {
  constexpr int64_t kOperationBytes = 128;
  int64_t bytes = 0;
  for (const Operation& operation : model.operations) {
    bytes += kOperationBytes;
    if (ConvShapeOf(operation.layer) != nullptr)
      bytes += threads * int64_t{sizeof(LaterWeights)};
  }
  return bytes * int64_t{SizeCache<Schedule>::kMaxEntries};
}

class CpuModel : public PreparedModel {
 public:
  CpuModel(std::shared_ptr<const Model> model,
           std::vector<std::unique_ptr<Driver>> drivers, VectorSet vectors,
           int64_t size_bytes, Lanes& lanes)
      : model_(std::move(model)),
        drivers_(std::move(drivers)),
        vectors_(vectors),
        size_bytes_(size_bytes +
                    ScheduleBytes(*model_, lanes.first().pool.size())),
        lanes_(lanes) {}

  int64_t size_bytes() const override { return size_bytes_; }

  absl::StatusOr<std::string> Execute(const Plan& plan,
                                      std::span<const Image> images) override {
    const Lanes::Turn turn(lanes_, PriorityOf(images));
    Workers& workers = turn.workers();
    const Team team(workers);
    const auto schedule_for = [&] {
      return ScheduleFor(plan, team.size(),
                         /*is_lone_image=*/images.size() == 1);
    };
    std::shared_ptr<const Schedule> schedule = schedule_for();
    std::string kernel =
        KernelOf(plan.busiest_operation, plan, *schedule, images.size(), team);
    if (images.size() > 1 && FillsStreams(std::ssize(images), team.size()) &&
        !WantsTimes(images) && SuitsStreams(plan)) {
      // The images that would leave many threads idle are left for them all.
      const int64_t spare = std::ssize(images) % team.size();
      const int64_t left = FillsStreams(spare, team.size()) ? 0 : spare;
      RunStreams(plan, images.first(images.size() - left), workers);
      images = images.last(left);
      if (images.empty()) return kernel;
      schedule = schedule_for();
    }
    const int64_t group_size = std::min<int64_t>(
        GroupSize(*schedule, team.size()), std::ssize(images));
    uint8_t* const arenas =
        workers.arena.Reserve(group_size * schedule->layout.size_bytes);
    while (!images.empty()) {
      const size_t count = std::min<size_t>(group_size, images.size());
      RunAllSteps(
          *schedule,
          {*model_, plan, schedule->layout, images.first(count), arenas}, team);
      images = images.subspan(count);
    }
    return kernel;
  }

  bool SuitsStreams(const Plan& plan) const override {
    return model_->operations.size() >= kLeastStreamOperations &&
           plan.intermediate_bytes <= kMaxStreamArenaBytes;
  }

  absl::StatusOr<std::string> ExecuteAsStream(
      const Plan& plan, std::span<const Image> images) override {
    const Lanes::Stream stream(lanes_, PriorityOf(images));
    const std::shared_ptr<const Schedule> schedule = ScheduleFor(plan, 1);
    const int64_t count = std::ssize(images);
    const int64_t groups = CeilDiv(count, StreamGroupSize(*schedule));
    for (int64_t index = 0; index < groups; ++index) {
      const Interval group = PartOf(count, groups, index);
      RunStream(plan, *schedule, images.subspan(group.first, group.size()),
                stream.scratch());
    }
    return KernelOf(plan.busiest_operation, plan, *schedule, /*images=*/1,
                    Team(stream.scratch()));
  }

 private:
  static Priority PriorityOf(std::span<const Image> images) {
    return images.empty() ? Priority::kNormal : images.front().priority;
  }

  std::shared_ptr<const Schedule> ScheduleFor(const Plan& plan, int threads,
                                              bool is_lone_image = false) {
    is_lone_image &= threads > 1;
    return schedules_.Get(
        *model_, plan, is_lone_image ? -threads : threads, [&] {
          return Schedule::Create({*model_, model_->Flow(), plan, drivers_,
                                   threads, is_lone_image, vectors_});
        });
  }

  // The threads take group after group, so that none waits for another.
  void RunStreams(const Plan& plan, std::span<const Image> images,
                  Workers& workers) {
    const std::shared_ptr<const Schedule> schedule = ScheduleFor(plan, 1);
    const int64_t threads = workers.pool.size();
    const int64_t count = std::ssize(images);
    const int64_t groups = std::min(
        count, RoundUp(CeilDiv(count, StreamGroupSize(*schedule)), threads));
    workers.pool.Run(groups, [&](int64_t index, int thread) {
      const Interval group = PartOf(count, groups, index);
      RunStream(plan, *schedule, images.subspan(group.first, group.size()),
                workers.scratch[thread]);
    });
  }

  // Takes as few images at a time through the early steps as stay in the
  // thread's cache, and all of `group` through the deep ones.
  void RunStream(const Plan& plan, const Schedule& schedule,
                 std::span<const Image> group, Scratch& scratch) const {
    const std::span steps = schedule.steps;
    const int64_t arena_bytes = schedule.layout.size_bytes;
    uint8_t* const arenas =
        scratch.arena.Reserve(std::ssize(group) * arena_bytes);
    const int64_t together = GroupSize(schedule, /*threads=*/1);
    for (int64_t i = 0; i < std::ssize(group); i += together) {
      const int64_t count = std::min(together, std::ssize(group) - i);
      RunSteps(steps.first(schedule.first_deep_step),
               {*model_, plan, schedule.layout, group.subspan(i, count),
                arenas + i * arena_bytes},
               Team(scratch));
    }
    RunSteps(steps.subspan(schedule.first_deep_step),
             {*model_, plan, schedule.layout, group, arenas}, Team(scratch));
  }

  std::string KernelOf(int operation, const Plan& plan,
                       const Schedule& schedule, size_t images,
                       Team team) const {
    Geometry geometry = plan.geometries[operation];
    int threads = team.size();
    if (IsAmong(operation, schedule.striped)) {
      geometry.output.height =
          RowsOf({0, std::exchange(threads, 1)}, geometry.output.height).size();
    }
    return std::string(drivers_[operation]->KernelFor(
        geometry, std::max<int64_t>(images, 1), threads));
  }

  // Also takes the steps' times, if an image asks for them.
  void RunAllSteps(const Schedule& schedule, Frame frame, Team team) const {
    int first = 0;
    Time start;
    if (WantsTimes(frame.images)) {
      frame.take_time = [&](int end) {
        const auto time = SteadyNow() - start;
        RecordTime(frame.images,
                   {.operations = {first, end - first},
                    .kernel = KernelOf(first, frame.plan, schedule,
                                       frame.images.size(), team),
                    .time = time});
        first = end;
        start = SteadyNow();
      };
      start = SteadyNow();
    }
    RunSteps(schedule.steps, frame, team);
  }

  static void RunSteps(std::span<const std::unique_ptr<Step>> steps,
                       const Frame& frame, Team team) {
    for (const std::unique_ptr<Step>& step : steps) {
      if (std::ranges::all_of(frame.images, &Image::IsCancelled)) break;
      step->Run(frame, team);
      if (frame.take_time) frame.take_time(step->run().end());
    }
  }

  const std::shared_ptr<const Model> model_;
  // Per Model::operations.
  const std::vector<std::unique_ptr<Driver>> drivers_;
  const VectorSet vectors_;
  const int64_t size_bytes_;
  Lanes& lanes_;
  // By the size of the team too, negated for a lone image.
  SizeCache<Schedule> schedules_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PreparedModel>> PrepareCpuModel(
    std::shared_ptr<const Model> model, const KernelSet& kernels,
    const Limits& limits, Lanes& lanes) {
  std::vector<std::unique_ptr<Driver>> drivers;
  int64_t size_bytes = 0;
  for (const Operation& operation : model->operations) {
    Limits left = limits;
    left.model_bytes -= size_bytes;
    auto driver = Driver::Create(operation.layer, kernels, left);
    if (IsOverload(driver.status())) return driver.status();
    if (!driver.ok()) {
      return absl::ResourceExhaustedError(
          absl::StrCat(operation.error_prefix, driver.status().message(), " (",
                       limits.model_bytes, ")"));
    }
    drivers.push_back(*std::move(driver));
    size_bytes += drivers.back()->size_bytes();
  }
  return std::make_unique<CpuModel>(std::move(model), std::move(drivers),
                                    kernels.vectors, size_bytes, lanes);
}

}  // namespace qconv::cpu
