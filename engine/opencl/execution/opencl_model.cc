#include "engine/opencl/execution/opencl_model.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/log/log.h"
#include "absl/status/status.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/size_cache.h"
#include "engine/opencl/execution/buffer_assignment.h"
#include "engine/opencl/execution/chains.h"
#include "engine/opencl/execution/kernel_step.h"
#include "engine/opencl/execution/steps.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/command_queue.h"
#include "engine/opencl/runtime/memory_pool.h"
#include "engine/opencl/runtime/queue_pool.h"
#include "engine/tensor/limits.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {
namespace {

// Queued kernels cannot be stopped, so these bound the multiply-adds of the
// images that run between two looks at their cancellation.
constexpr int64_t kTensorCoreGroupWork = int64_t{1} << 42;
constexpr int64_t kGpuGroupWork = int64_t{1} << 38;
constexpr int64_t kCpuGroupWork = int64_t{1} << 32;

// A model is charged so much for each step of each schedule that it may keep.
constexpr int64_t kCallBytes = 256 + sizeof(nvidia::Stage);

// What one input size and batch launch.
struct Schedule {
  // Per step.
  std::vector<KernelStep::Call> calls;
  std::vector<std::string> kernels;
  // These take the place of their steps' calls.
  Chains::Schedule chains;
  // By their first steps, which have their calls.
  std::map<size_t, const Block*> blocks;
  // The step that does most of the arithmetic.
  size_t busiest = 0;
};

// Null if `step` has a launch of its own.
const Chains::Call* ChainOf(const Schedule& schedule, size_t step) {
  for (const Chains::Call& call : schedule.chains.calls) {
    if (step >= call.first_step && step < call.end_step()) return &call;
  }
  return nullptr;
}

// The step after those of the launch that begins at `step`.
size_t EndOfLaunch(const Schedule& schedule, size_t step) {
  if (schedule.blocks.contains(step)) return schedule.blocks.at(step)->end_step;
  const Chains::Call* const chain = ChainOf(schedule, step);
  return chain == nullptr ? step + 1 : chain->end_step();
}

std::vector<OperationRun> RunsOf(std::span<const Step> steps) {
  std::vector<OperationRun> runs;
  runs.reserve(steps.size());
  for (const Step& step : steps) runs.push_back(step.task.run());
  return runs;
}

std::vector<OperationRun> RunsOf(std::span<const Block> blocks) {
  std::vector<OperationRun> runs;
  runs.reserve(blocks.size());
  for (const Block& block : blocks) runs.push_back(block.kernel->task().run());
  return runs;
}

class DeviceModel final : public OpenClModel {
 public:
  DeviceModel(std::shared_ptr<const Model> model, std::vector<Step> steps,
              std::vector<Block> blocks, int64_t weight_bytes,
              int64_t bytes_left, Runtime& runtime, Tuner& tuner)
      : model_(std::move(model)),
        steps_(std::move(steps)),
        blocks_(std::move(blocks)),
        assignment_(*model_, RunsOf(steps_), RunsOf(blocks_)),
        chains_(Chains::Create(runtime, steps_, assignment_, bytes_left)),
        weight_bytes_(weight_bytes +
                      (chains_ == nullptr ? 0 : chains_->size_bytes())),
        runtime_(runtime),
        tuner_(tuner) {}

  int64_t size_bytes() const override {
    return weight_bytes_ + std::ssize(steps_) *
                               int64_t{SizeCache<Schedule>::kMaxEntries} *
                               kCallBytes;
  }

  absl::StatusOr<std::string> Execute(const Plan& plan,
                                      std::span<const Image> images) override {
    QCONV_RETURN_IF_ERROR(runtime_.health());
    const int64_t group_size = GroupSize(plan, std::ssize(images));
    std::string kernel;
    std::vector<Image> group;
    while (!images.empty()) {
      group.clear();
      for (; !images.empty() && std::ssize(group) < group_size;
           images = images.subspan(1)) {
        if (!images.front().IsCancelled()) group.push_back(images.front());
      }
      if (group.empty()) break;
      QCONV_ASSIGN_OR_RETURN(std::string name,
                             Diagnosed(RunGroup(plan, group)));
      if (kernel.empty()) kernel = std::move(name);
    }
    return kernel;
  }

  std::vector<std::string> KernelNames(const Plan& plan,
                                       int64_t batch) override {
    return ScheduleFor(plan, batch)->kernels;
  }

  absl::StatusOr<double> TimeOnDevice(const Plan& plan,
                                      std::span<const Image> images,
                                      int repeats) override {
    if (images.empty() || repeats < 1) {
      return absl::InvalidArgumentError("timing needs an image and a repeat");
    }
    return Diagnosed(Time(plan, images, repeats));
  }

  absl::StatusOr<std::vector<std::vector<TileTiming>>> Tune(
      const Plan& plan, std::span<const Image> images) override {
    if (images.empty())
      return absl::InvalidArgumentError("tuning needs an image");
    QCONV_RETURN_IF_ERROR(Diagnosed(Borrow(plan, std::ssize(images))).status());
    std::vector<std::vector<TileTiming>> timings(steps_.size());
    for (size_t s = 0; s < steps_.size(); ++s) {
      const auto& [task, kernel] = steps_[s];
      if (kernel == nullptr) continue;
      QCONV_ASSIGN_OR_RETURN(
          timings[s], Diagnosed(tuner_.Tune(*kernel, task.GeometriesIn(plan),
                                            std::ssize(images))));
    }
    return timings;
  }

 private:
  // As BufferAssignment numbers them.
  using Buffers = std::vector<Buffer>;

  // One trip of some images through the steps.
  struct Trip {
    CommandQueue& queue;
    const Plan& plan;
    const Schedule& schedule;
    std::span<const Image> images;
    const Buffers& buffers;
  };

  template <typename T>
  absl::StatusOr<T> Diagnosed(absl::StatusOr<T> result) {
    if (result.ok()) return result;
    return runtime_.Diagnose(result.status());
  }

  // How many of `count` images run at once.
  int64_t GroupSize(const Plan& plan, int64_t count) const {
    const DeviceTraits& device = runtime_.context->traits;
    int64_t work = device.is_gpu ? kGpuGroupWork : kCpuGroupWork;
    if (device.nvidia_compute_capability >= 80) work = kTensorCoreGroupWork;
    const int64_t most =
        std::min(runtime_.memory.ImagesThatFit(assignment_.ImageBytes(plan),
                                               kBatchQueues),
                 work / std::max<int64_t>(plan.multiply_adds, 1));
    if (most <= 1 || count <= 1) return 1;
    return CeilDiv(count, CeilDiv(count, most));
  }

  // The caller must hold no loan and no queue.
  std::shared_ptr<const Schedule> ScheduleFor(const Plan& plan, int64_t batch) {
    const int64_t generation = tuner_.generation();
    if (generation_.exchange(generation) != generation) schedules_.Clear();
    return schedules_.Get(*model_, plan, batch,
                          [&] { return MakeSchedule(plan, batch); });
  }

  Schedule MakeSchedule(const Plan& plan, int64_t batch) {
    Schedule schedule = {.calls = std::vector<KernelStep::Call>(steps_.size()),
                         .kernels = std::vector<std::string>(steps_.size())};
    if (chains_ != nullptr && !chains_failed_) {
      // Without memory for their stages, the steps run by themselves.
      schedule.chains =
          chains_->MakeSchedule(plan, batch).value_or(Chains::Schedule());
    }
    for (const Chains::Call& call : schedule.chains.calls) {
      std::fill(&schedule.kernels[call.first_step],
                schedule.kernels.data() + call.end_step(), Chains::kKernelName);
    }
    for (const Block& block : blocks_) {
      const auto names = std::span(schedule.kernels)
                             .first(block.end_step)
                             .subspan(block.first_step);
      const KernelStep& kernel = *block.kernel;
      const auto geometries = kernel.task().GeometriesIn(plan);
      const bool forced = !runtime_.options.variant.empty();
      if (!std::ranges::all_of(names, &std::string::empty) ||
          !(forced || kernel.lowering().Suits(geometries, batch)))
        continue;
      KernelStep::Call& call = schedule.calls[block.first_step];
      call = kernel.CallFor(geometries, batch);
      std::ranges::fill(names, kernel.lowering().KernelName(call.tile.index));
      schedule.blocks[block.first_step] = &block;
    }
    for (size_t s = 0; s < steps_.size(); ++s) {
      const auto& [task, kernel] = steps_[s];
      if (task.run().first <= plan.busiest_operation) schedule.busiest = s;
      if (kernel == nullptr) schedule.kernels[s] = "reference";
      if (!schedule.kernels[s].empty()) continue;
      schedule.calls[s] = kernel->CallFor(task.GeometriesIn(plan), batch);
      schedule.kernels[s] =
          kernel->lowering().KernelName(schedule.calls[s].tile.index);
      if (runtime_.options.tune)
        tuner_.Request(kernel, task.GeometriesIn(plan), batch);
    }
    return schedule;
  }

  absl::StatusOr<MemoryPool::Loan> Borrow(const Plan& plan, int64_t batch) {
    std::vector<int64_t> sizes = assignment_.ImageBytes(plan);
    for (int64_t& size : sizes) size = SaturatingProduct({size, batch});
    return runtime_.memory.Borrow(sizes);
  }

  // Of the launch that begins at `step`, unless that is a chain.
  const KernelStep* KernelAt(const Schedule& schedule, size_t step) const {
    return schedule.blocks.contains(step)
               ? schedule.blocks.at(step)->kernel.get()
               : steps_[step].kernel.get();
  }
  const Task& TaskAt(const Schedule& schedule, size_t step) const {
    const KernelStep* const kernel = KernelAt(schedule, step);
    return kernel == nullptr ? steps_[step].task : kernel->task();
  }

  cl_mem BufferOf(const Buffers& buffers, int value) const {
    return buffers[assignment_.of(value)].memory.get();
  }

  absl::StatusOr<std::string> RunGroup(const Plan& plan,
                                       std::span<const Image> images) {
    while (true) {
      const auto schedule = ScheduleFor(plan, std::ssize(images));
      Chains::Report report;
      QCONV_RETURN_IF_ERROR(RunSchedule(plan, *schedule, images, report));
      if (!report.failed()) return schedule->kernels[schedule->busiest];
      if (!chains_failed_.exchange(true)) {
        ++runtime_.kernel_fallbacks;
        LOG(WARNING) << runtime_.id << " passes over " << Chains::kKernelName
                     << ": a work group waited too long for another";
      }
      schedules_.Clear();
    }
  }

  absl::Status RunSchedule(const Plan& plan, const Schedule& schedule,
                           std::span<const Image> images,
                           Chains::Report& report) {
    QCONV_ASSIGN_OR_RETURN(const MemoryPool::Loan buffers,
                           Borrow(plan, std::ssize(images)));
    // Only the utility queue records times, as that slows its launches.
    const bool timed = WantsTimes(images);
    const QueuePool::Loan queue =
        timed ? runtime_.queues.Utility() : runtime_.queues.ForBatch();
    const Trip trip = {*queue, plan, schedule, images, *buffers};
    const auto start = std::chrono::steady_clock::now();
    QCONV_RETURN_IF_ERROR(Upload(*queue, plan, images, *buffers));
    std::vector<Handle<cl_event>> events(timed ? steps_.size() : 0);
    for (size_t s = 0; s < steps_.size(); s = EndOfLaunch(schedule, s)) {
      if (std::ranges::all_of(images, &Image::IsCancelled))
        return absl::OkStatus();
      QCONV_RETURN_IF_ERROR(Enqueue(trip, s, timed ? &events[s] : nullptr));
    }
    QCONV_RETURN_IF_ERROR(Download(*queue, plan, images, *buffers));
    if (!schedule.chains.calls.empty() &&
        (timed ||
         std::chrono::steady_clock::now() - start > Chains::kSoonestFailure)) {
      QCONV_ASSIGN_OR_RETURN(report,
                             chains_->ReadReport(*queue, schedule.chains));
    }
    if (!report.failed())
      QCONV_RETURN_IF_ERROR(RecordTimes(trip, events, report));
    if (!runtime_.options.poison_buffers) return absl::OkStatus();
    return CheckSlack(*queue, plan, std::ssize(images), *buffers);
  }

  // `events` are per step, or none. A step on the host has recorded its own
  // time.
  absl::Status RecordTimes(const Trip& trip,
                           std::span<const Handle<cl_event>> events,
                           const Chains::Report& report) const {
    for (size_t s = 0; s < events.size(); ++s) {
      KernelTime time = {TaskAt(trip.schedule, s).run(),
                         trip.schedule.kernels[s]};
      cl_event event = events[s].get();
      if (const Chains::Call* chain = ChainOf(trip.schedule, s)) {
        time.time = report.TimeOf(*chain, s);
      } else if (event != nullptr) {
        QCONV_ASSIGN_OR_RETURN(
            time.time,
            trip.queue.TimeBetween(event, CL_PROFILING_COMMAND_START, event));
      } else {
        continue;
      }
      RecordTime(trip.images, time);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<double> Time(const Plan& plan, std::span<const Image> images,
                              int repeats) {
    if (steps_.back().kernel == nullptr) {
      return absl::UnimplementedError(
          "the model ends on the host, where the device's clock does not "
          "reach");
    }
    const auto schedule = ScheduleFor(plan, std::ssize(images));
    QCONV_ASSIGN_OR_RETURN(const MemoryPool::Loan buffers,
                           Borrow(plan, std::ssize(images)));
    const auto run = [&](CommandQueue& queue, Handle<cl_event>* event) {
      for (size_t s = 0, end = 0; s < steps_.size(); s = end) {
        end = EndOfLaunch(*schedule, s);
        QCONV_RETURN_IF_ERROR(
            Enqueue({queue, plan, *schedule, images, *buffers}, s,
                    end == steps_.size() ? event : nullptr));
      }
      return absl::OkStatus();
    };
    {
      // The first run pays for whatever the driver has put off.
      const QueuePool::Loan queue = runtime_.queues.Utility();
      QCONV_RETURN_IF_ERROR(Upload(*queue, plan, images, *buffers));
      QCONV_RETURN_IF_ERROR(run(*queue, nullptr));
      QCONV_RETURN_IF_ERROR(queue->Finish());
    }
    return runtime_.stopwatch.Time(repeats, static_cast<int>(steps_.size()),
                                   run);
  }

  absl::Status Upload(CommandQueue& queue, const Plan& plan,
                      std::span<const Image> images,
                      const Buffers& buffers) const {
    if (runtime_.options.poison_buffers) {
      for (const Buffer& buffer : buffers) {
        QCONV_RETURN_IF_ERROR(
            queue.Fill(buffer.memory.get(), buffer.size_bytes, kPoison));
      }
    }
    std::vector<const uint8_t*> parts(images.size());
    for (size_t i = 0; i < model_->inputs.size(); ++i) {
      const int value = model_->inputs[i];
      for (size_t n = 0; n < images.size(); ++n) parts[n] = images[n].inputs[i];
      QCONV_RETURN_IF_ERROR(queue.Write(BufferOf(buffers, value), parts,
                                        plan.image_bytes[value]));
    }
    if (std::ranges::none_of(steps_, [](const auto& step) {
          return step.kernel != nullptr &&
                 step.kernel->lowering().takes_image_indices();
        })) {
      return absl::OkStatus();
    }
    std::vector<int32_t> indices(images.size());
    std::ranges::transform(images, indices.begin(), &Image::index);
    return queue.Write(buffers.back().memory.get(), indices);
  }

  // The launch that begins at `step`.
  absl::Status Enqueue(const Trip& trip, size_t step,
                       Handle<cl_event>* event) const {
    if (const Chains::Call* chain = ChainOf(trip.schedule, step)) {
      return chains_->Enqueue(trip.queue, trip.schedule.chains, *chain,
                              trip.buffers, event);
    }
    const Task& task = TaskAt(trip.schedule, step);
    const KernelStep* const kernel = KernelAt(trip.schedule, step);
    absl::InlinedVector<cl_mem, 4> tensors;
    for (const int value : task.values())
      tensors.push_back(BufferOf(trip.buffers, value));
    if (kernel != nullptr) {
      return kernel->Enqueue(trip.queue, trip.schedule.calls[step], tensors,
                             trip.buffers.back().memory.get(), event);
    }
    QCONV_RETURN_IF_ERROR(trip.queue.Finish());
    const auto start = std::chrono::steady_clock::now();
    QCONV_RETURN_IF_ERROR(
        RunOnHost(task, trip.plan, trip.images, tensors, trip.queue));
    RecordTime(trip.images, {task.run(), trip.schedule.kernels[step],
                             std::chrono::steady_clock::now() - start});
    return absl::OkStatus();
  }

  absl::Status Download(CommandQueue& queue, const Plan& plan,
                        std::span<const Image> images,
                        const Buffers& buffers) const {
    std::vector<uint8_t*> parts(images.size());
    for (size_t i = 0; i < model_->outputs.size(); ++i) {
      const int value = model_->outputs[i];
      for (size_t n = 0; n < images.size(); ++n)
        parts[n] = images[n].outputs[i];
      QCONV_RETURN_IF_ERROR(
          queue.Read(BufferOf(buffers, value), parts, plan.image_bytes[value]));
    }
    return queue.Finish();
  }

  // Whether the poison past each output is still there.
  absl::Status CheckSlack(CommandQueue& queue, const Plan& plan, int64_t batch,
                          const Buffers& buffers) const {
    for (const int value : model_->outputs) {
      std::array<uint8_t, kTensorSlackBytes> slack = {};
      QCONV_RETURN_IF_ERROR(queue.Read(BufferOf(buffers, value), slack,
                                       batch * plan.image_bytes[value]));
      QCONV_RETURN_IF_ERROR(queue.Finish());
      if (std::ranges::count(slack, kPoison) != kTensorSlackBytes) {
        return absl::InternalError("a kernel wrote past the end of its output");
      }
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<const Model> model_;
  const std::vector<Step> steps_;
  const std::vector<Block> blocks_;
  const BufferAssignment assignment_;
  // Null if the model has none.
  const std::unique_ptr<const Chains> chains_;
  std::atomic<bool> chains_failed_ = false;
  const int64_t weight_bytes_;
  Runtime& runtime_;
  Tuner& tuner_;

  // By the batch too.
  SizeCache<Schedule> schedules_;
  // The tuner's generation when `schedules_` were made.
  std::atomic<int64_t> generation_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<OpenClModel>> PrepareModel(
    std::shared_ptr<const Model> model, const Limits& limits, Runtime& runtime,
    Tuner& tuner) {
  QCONV_RETURN_IF_ERROR(runtime.health());
  std::atomic<int64_t> bytes_left = limits.model_bytes;
  absl::StatusOr<std::vector<Step>> steps =
      PrepareSteps(runtime, model, bytes_left);
  if (!steps.ok()) return runtime.Diagnose(steps.status());
  std::vector<Block> blocks = PrepareBlocks(runtime, model, *steps, bytes_left);
  return std::make_unique<DeviceModel>(
      std::move(model), *std::move(steps), std::move(blocks),
      limits.model_bytes - bytes_left, bytes_left, runtime, tuner);
}

}  // namespace qconv::opencl
