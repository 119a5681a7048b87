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
constexpr size_t kLeastStreamSteps = 4;
constexpr int64_t kMaxStreamArenaBytes = 4 << 20;

// Whether so many images are faster with a thread each, though some threads
// idle. Threads that share images reach three quarters of the rate of streams.
bool FillsTeam(size_t images, int threads) {
  return 4 * images > 3 * static_cast<size_t>(threads);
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
    const Lanes::Turn turn(
        lanes_, images.empty() ? Priority::kNormal : images.front().priority);
    Workers& workers = turn.workers();
    const Team team(workers);
    const auto schedule_for = [&] {
      return ScheduleFor(plan, team.size(),
                         /*is_lone_image=*/images.size() == 1);
    };
    std::shared_ptr<const Schedule> schedule = schedule_for();
    std::string kernel =
        KernelOf(plan.busiest_operation, plan, *schedule, images.size(), team);
    if (SuitsStreams(plan, team.size(), images)) {
      // The images that would leave many threads idle are left for them all.
      const size_t spare = images.size() % team.size();
      const size_t left = FillsTeam(spare, team.size()) ? 0 : spare;
      RunStreams(plan, images.first(images.size() - left), workers);
      images = images.last(left);
      if (images.empty()) return kernel;
      schedule = schedule_for();
    }
    const int64_t group_size =
        GroupSize(*schedule, team.size(), std::ssize(images));
    uint8_t* const arenas =
        workers.arena.Reserve(group_size * schedule->layout.size_bytes);
    while (!images.empty()) {
      const size_t count = std::min<size_t>(group_size, images.size());
      RunSteps(*schedule,
               {*model_, plan, schedule->layout, images.first(count), arenas},
               team);
      images = images.subspan(count);
    }
    return kernel;
  }

 private:
  static int64_t GroupSize(const Schedule& schedule, int threads,
                           int64_t images) {
    return std::clamp<int64_t>(
        kArenaBytesPerThread * threads / (schedule.layout.size_bytes + 1), 1,
        std::max<int64_t>(images, 1));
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

  bool SuitsStreams(const Plan& plan, int threads,
                    std::span<const Image> images) {
    if (threads == 1 || !FillsTeam(images.size(), threads) ||
        WantsTimes(images))
      return false;
    const std::shared_ptr<const Schedule> schedule = ScheduleFor(plan, 1);
    return schedule->steps.size() >= kLeastStreamSteps &&
           schedule->layout.size_bytes <= kMaxStreamArenaBytes;
  }

  // Each thread takes image after image through the steps, so that their
  // tensors stay in its cache and it waits for no other.
  void RunStreams(const Plan& plan, std::span<const Image> images,
                  Workers& workers) {
    const std::shared_ptr<const Schedule> schedule = ScheduleFor(plan, 1);
    const int64_t arena_bytes = schedule->layout.size_bytes;
    uint8_t* const arenas =
        workers.arena.Reserve(workers.pool.size() * arena_bytes);
    workers.pool.Run(std::ssize(images), [&](int64_t index, int thread) {
      RunSteps(*schedule,
               {*model_, plan, schedule->layout, images.subspan(index, 1),
                arenas + thread * arena_bytes},
               Team(workers.scratch[thread]));
    });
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

  void RunSteps(const Schedule& schedule, Frame frame, Team team) const {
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
    for (const std::unique_ptr<Step>& step : schedule.steps) {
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
