#include "engine/cpu/cpu_model.h"

#include <algorithm>
#include <chrono>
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
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/steps/frame.h"
#include "engine/cpu/steps/step.h"
#include "engine/model/arena.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/size_cache.h"
#include "engine/model/views.h"
#include "engine/tensor/limits.h"

namespace qconv::cpu {
namespace {

// Images go through all the steps in groups whose intermediates stay in a
// core's level 2 cache.
constexpr int64_t kArenaBytesPerThread = 1 << 20;

// A model is charged so much for each operation of each schedule that it may
// keep.
constexpr int64_t kScheduledOperationBytes = 128;

// How a team runs the model at one input size.
struct Schedule {
  std::vector<std::unique_ptr<Step>> steps;
  ArenaLayout layout;
  // Of the operation that does most of the arithmetic.
  std::string_view kernel;
};

class CpuModel : public PreparedModel {
 public:
  CpuModel(std::shared_ptr<const Model> model,
           std::vector<std::unique_ptr<Driver>> drivers, int64_t size_bytes,
           Workers& workers)
      : model_(std::move(model)),
        drivers_(std::move(drivers)),
        size_bytes_(size_bytes),
        workers_(workers) {}

  int64_t size_bytes() const override {
    return size_bytes_ + std::ssize(drivers_) *
                             int64_t{SizeCache<Schedule>::kMaxEntries} *
                             kScheduledOperationBytes;
  }

  absl::StatusOr<std::string> Execute(const Plan& plan,
                                      std::span<const Image> images) override {
    const Team team(workers_);
    const std::shared_ptr<const Schedule> schedule =
        ScheduleFor(plan, team.size());
    const int64_t group_size =
        GroupSize(*schedule, team.size(), std::ssize(images));
    RunGroups(plan, *schedule, images, group_size,
              workers_.arena.Reserve(group_size * schedule->layout.size_bytes),
              team);
    workers_.ReleaseOutsized();
    return std::string(schedule->kernel);
  }

 private:
  static int64_t GroupSize(const Schedule& schedule, int threads,
                           int64_t images) {
    return std::clamp<int64_t>(
        kArenaBytesPerThread * threads / (schedule.layout.size_bytes + 1), 1,
        std::max<int64_t>(images, 1));
  }

  std::shared_ptr<const Schedule> ScheduleFor(const Plan& plan, int threads) {
    return schedules_.Get(*model_, plan, threads,
                          [&] { return MakeSchedule(plan, threads); });
  }

  Schedule MakeSchedule(const Plan& plan, int threads) const {
    Schedule schedule = {
        .steps = ClaimSteps({*model_, model_->Flow(), plan, drivers_, threads}),
        .kernel = drivers_[plan.busiest_operation]->kernel_name()};
    std::vector<OperationRun> runs;
    std::vector<ViewSupport> support;
    for (const std::unique_ptr<Step>& step : schedule.steps) {
      runs.push_back(step->run());
      support.insert(support.end(), step->run().count, step->view_support());
    }
    schedule.layout = ArenaLayout::Create(*model_, plan.image_bytes, runs,
                                          FindViews(*model_, support));
    return schedule;
  }

  void RunGroups(const Plan& plan, const Schedule& schedule,
                 std::span<const Image> images, size_t group_size,
                 uint8_t* arenas, Team team) const {
    using Clock = std::chrono::steady_clock;
    const bool timed = WantsTimes(images);
    while (!images.empty()) {
      const Frame frame = {*model_, plan, schedule.layout,
                           images.first(std::min(group_size, images.size())),
                           arenas};
      for (const std::unique_ptr<Step>& step : schedule.steps) {
        if (std::ranges::all_of(frame.images, &Image::IsCancelled)) break;
        const auto start = timed ? Clock::now() : Clock::time_point();
        step->Run(frame, team);
        if (!timed) continue;
        RecordTime(
            frame.images,
            {.operations = step->run(),
             .kernel = std::string(drivers_[step->run().first]->kernel_name()),
             .time = Clock::now() - start});
      }
      images = images.subspan(frame.images.size());
    }
  }

  const std::shared_ptr<const Model> model_;
  // Per Model::operations.
  const std::vector<std::unique_ptr<Driver>> drivers_;
  const int64_t size_bytes_;
  Workers& workers_;
  // By the size of the team too.
  SizeCache<Schedule> schedules_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PreparedModel>> PrepareCpuModel(
    std::shared_ptr<const Model> model, const KernelSet& kernels,
    const Limits& limits, Workers& workers) {
  std::vector<std::unique_ptr<Driver>> drivers;
  int64_t size_bytes = 0;
  for (const Operation& operation : model->operations) {
    drivers.push_back(Driver::Create(operation.layer, kernels,
                                     limits.model_bytes - size_bytes));
    if (drivers.back() == nullptr) {
      return absl::ResourceExhaustedError(absl::StrCat(
          operation.error_prefix,
          "weights: packed for the CPU, the model would pass max_model_bytes (",
          limits.model_bytes, ")"));
    }
    size_bytes += drivers.back()->size_bytes();
  }
  return std::make_unique<CpuModel>(std::move(model), std::move(drivers),
                                    size_bytes, workers);
}

}  // namespace qconv::cpu
