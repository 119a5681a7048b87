#include "engine/opencl/execution/chains.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/opencl/execution/random_inputs.h"
#include "engine/opencl/programs/disk_cache.h"
#include "engine/tensor/errors.h"
#include "kernels/opencl/nvidia/chain/stage.h"

namespace qconv::opencl {
namespace {

// Models with fewer convolutions share one program, which has every case.
constexpr size_t kLeastConvsForOwnProgram = 12;
// The program is the same for all layers, so a few of them check it.
constexpr size_t kCheckedLinks = 6;
// The kernel's offsets in the constants have 31 bits.
constexpr int64_t kMaxConstantBytes = INT32_MAX;

}  // namespace

std::chrono::nanoseconds Chains::Report::TimeOf(const Call& call,
                                                size_t step) const {
  const auto start = [&](size_t of) {
    return words_[1 + call.chain.starts[of - call.first_step]];
  };
  return std::chrono::nanoseconds(
      std::max(static_cast<int32_t>(start(step + 1) - start(step)), 1));
}

std::unique_ptr<Chains> Chains::Create(Runtime& runtime,
                                       std::span<const Step> steps,
                                       const BufferAssignment& assignment,
                                       int64_t bytes_left) {
  const OpenClOptions& options = runtime.options;
  if (!nvidia::RunsChains(runtime.context->traits) ||
      !options.chains.value_or(options.variant.empty() && !options.tile))
    return nullptr;
  std::unique_ptr<Chains> chains(new Chains(runtime, steps, assignment));
  if (!chains->HasUse() ||
      chains->constant_bytes_ > std::min(bytes_left, kMaxConstantBytes))
    return nullptr;
  const absl::Status prepared = chains->Prepare();
  if (prepared.ok()) return chains;
  if (absl::IsCancelled(prepared)) return nullptr;
  if (!absl::IsResourceExhausted(prepared)) ++runtime.kernel_fallbacks;
  LOG_EVERY_N_SEC(WARNING, 1) << runtime.id << " passes over " << kKernelName
                              << ": " << prepared.message();
  return nullptr;
}

Chains::Chains(Runtime& runtime, std::span<const Step> steps,
               const BufferAssignment& assignment)
    : runtime_(runtime),
      steps_(steps),
      assignment_(assignment),
      groups_(runtime.context->traits.compute_units),
      links_(steps.size()) {
  for (size_t s = 0; s < steps.size(); ++s) {
    const Task& task = steps[s].task;
    if (steps[s].kernel == nullptr ||
        task.values().size() > nvidia::kMaxTensors)
      continue;
    links_[s] = {nvidia::Link::Create(task.first().layer, task.Followers()),
                 constant_bytes_};
    if (links_[s].link != nullptr)
      constant_bytes_ += RoundUp(links_[s].link->constant_bytes(), 256);
  }
}

bool Chains::Insists(size_t step) const {
  if (runtime_.options.chains) return true;
  // Only the chain brings groups whose weights have zero points to the tensor
  // cores.
  return ConvShapeOf(steps_[step].task.first().layer) != nullptr &&
         !steps_[step].kernel->lowering().is_tuned_for_device();
}

bool Chains::HasUse() const {
  for (size_t s = 0; s < links_.size(); ++s) {
    if (links_[s].link != nullptr &&
        (Insists(s) || (s > 0 && links_[s - 1].link != nullptr)))
      return true;
  }
  return false;
}

absl::Status Chains::Prepare() {
  std::vector<uint8_t> constants(constant_bytes_ + 1);
  InParallel(static_cast<int>(links_.size()), [&](int s) {
    if (links_[s].link == nullptr) return;
    std::ranges::copy(links_[s].link->Constants(),
                      constants.begin() + links_[s].constants);
  });

  // A step has a stage for each input at most, and may end a launch.
  const int64_t state_bytes =
      sizeof(nvidia::ChainState) +
      sizeof(uint32_t) * nvidia::kMaxTensors * steps_.size();
  std::vector<int64_t> sizes(kQueues, state_bytes);
  sizes.push_back(std::ssize(constants));
  QCONV_ASSIGN_OR_RETURN(memory_, runtime_.memory.AllocateWeights(sizes));
  {
    const QueuePool::Loan queue = runtime_.queues.Utility();
    for (int index = 0; index < kQueues; ++index) {
      QCONV_RETURN_IF_ERROR(
          queue->Fill((*memory_)[index].memory.get(), state_bytes, 0));
    }
    QCONV_RETURN_IF_ERROR(
        queue->Write(memory_->back().memory.get(), constants));
    QCONV_RETURN_IF_ERROR(queue->Finish());
  }

  std::vector<nvidia::Stage> conv_stages;
  for (const StepLink& step : links_) {
    if (const auto stage = step.link ? step.link->ConvStage() : std::nullopt)
      conv_stages.push_back(*stage);
  }
  if (conv_stages.size() < kLeastConvsForOwnProgram) conv_stages.clear();
  QCONV_ASSIGN_OR_RETURN(
      program_, runtime_.programs.Get(nvidia::ChainSource(conv_stages)));
  if (runtime_.options.skip_self_check) return absl::OkStatus();
  return runtime_.programs.SelfCheck(
      *program_,
      [&] {
        return Digest({reinterpret_cast<const char*>(constants.data()),
                       constants.size()});
      },
      [&] { return CheckSomeLinks(); });
}

nvidia::PlacedLink Chains::Place(size_t step, const Geometry& geometry,
                                 int64_t batch) const {
  nvidia::PlacedLink placed = {.constants = links_[step].constants};
  if (links_[step].link == nullptr) return placed;
  placed.stages = links_[step].link->Stages(geometry, batch, groups_);
  for (const int value : steps_[step].task.values())
    placed.buffers.push_back(assignment_.of(value));
  return placed;
}

absl::StatusOr<Chains::Schedule> Chains::MakeSchedule(const Plan& plan,
                                                      int64_t batch) const {
  std::vector<nvidia::PlacedLink> links;
  for (size_t s = 0; s < steps_.size(); ++s) {
    std::vector<nvidia::Stage>& stages =
        links
            .emplace_back(
                Place(s, steps_[s].task.GeometriesIn(plan).front(), batch))
            .stages;
    if (!stages.empty() && !Insists(s) &&
        !nvidia::BeatsALaunch(stages, groups_))
      stages.clear();
  }

  Schedule schedule;
  std::vector<nvidia::Stage> stages;
  for (size_t first = 0; first < links.size();) {
    size_t end = first;
    while (end < links.size() && !links[end].stages.empty()) ++end;
    if (end == first || (end == first + 1 && !Insists(first))) {
      first = end + 1;
      continue;
    }
    schedule.calls.push_back(
        {first,
         nvidia::AppendChain(std::span(links).subspan(first, end - first),
                             groups_, stages)});
    first = schedule.calls.back().end_step();
  }
  if (!stages.empty()) QCONV_RETURN_IF_ERROR(UploadStages(stages, schedule));
  return schedule;
}

absl::Status Chains::UploadStages(std::span<const nvidia::Stage> stages,
                                  Schedule& schedule) const {
  QCONV_ASSIGN_OR_RETURN(schedule.stages,
                         runtime_.memory.AllocateWeights(std::array{
                             static_cast<int64_t>(stages.size_bytes())}));
  // A request may be waiting, and the utility queue is held for long.
  const QueuePool::Loan queue = runtime_.queues.ForBatch();
  QCONV_RETURN_IF_ERROR(
      queue->Write(schedule.stages->front().memory.get(), stages));
  return queue->Finish();
}

absl::Status Chains::Enqueue(CommandQueue& queue, const Schedule& schedule,
                             const Call& call, std::span<const Buffer> buffers,
                             Handle<cl_event>* event) const {
  std::array<cl_mem, nvidia::kMaxTensors + 3> arguments = {};
  std::ranges::transform(
      call.chain.buffers, arguments.begin(),
      [&](int buffer) { return buffers[buffer].memory.get(); });
  std::ranges::copy_backward(std::array{memory_->back().memory.get(),
                                        schedule.stages->front().memory.get(),
                                        (*memory_)[queue.index()].memory.get()},
                             arguments.end());
  return queue.Run(program_->KernelFor(queue), arguments, call.chain.launch,
                   event);
}

absl::StatusOr<Chains::Report> Chains::ReadReport(
    CommandQueue& queue, const Schedule& schedule) const {
  Report report;
  report.words_.resize(schedule.calls.back().chain.starts.back() + 2);
  QCONV_RETURN_IF_ERROR(
      queue.Read((*memory_)[queue.index()].memory.get(),
                 {reinterpret_cast<uint8_t*>(report.words_.data()),
                  report.words_.size() * sizeof(uint32_t)},
                 offsetof(nvidia::ChainState, failed)));
  QCONV_RETURN_IF_ERROR(queue.Finish());
  return report;
}

absl::StatusOr<ProgramCache::Verdict> Chains::CheckSomeLinks() const {
  const size_t stride = CeilDiv(std::ssize(links_), kCheckedLinks);
  for (size_t s = 0; s < links_.size();) {
    // The reference for other layers needs inputs of their stated sizes.
    if (links_[s].link == nullptr ||
        ConvShapeOf(steps_[s].task.first().layer) == nullptr) {
      ++s;
      continue;
    }
    QCONV_ASSIGN_OR_RETURN(ProgramCache::Verdict verdict, CheckLink(s));
    if (!verdict.status.ok()) return verdict;
    s += stride;
  }
  return ProgramCache::Verdict();
}

absl::StatusOr<ProgramCache::Verdict> Chains::CheckLink(size_t step) const {
  const auto inputs = RandomInputs::ForSelfCheck(steps_[step].task);
  if (!inputs.ok()) return inputs.status();
  nvidia::PlacedLink link =
      Place(step, inputs->geometries().front(), inputs->batch());
  if (link.stages.empty()) return ProgramCache::Verdict();
  std::iota(link.buffers.begin(), link.buffers.end(), 0);
  std::vector<nvidia::Stage> stages;
  const Call call = {step, nvidia::AppendChain({&link, 1}, groups_, stages)};
  Schedule schedule;
  QCONV_RETURN_IF_ERROR(UploadStages(stages, schedule));
  QCONV_ASSIGN_OR_RETURN(const Trial trial, Trial::Upload(runtime_, *inputs));
  QCONV_ASSIGN_OR_RETURN(
      const auto output, trial.Output(runtime_, [&](CommandQueue& queue) {
        return Enqueue(queue, schedule, call, *trial.loan, nullptr);
      }));
  return ProgramCache::Verdict{WithPrefix(
      "it differs from the reference: ", inputs->CompareWithReference(output))};
}

}  // namespace qconv::opencl
