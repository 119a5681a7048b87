#include "engine/opencl/execution/stopwatch.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "engine/opencl/execution/spin_source.h"
#include "engine/opencl/programs/program_cache.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/command_queue.h"
#include "engine/opencl/runtime/queue_pool.h"

namespace qconv::opencl {
namespace {

// A driver makes the host wait once too many kernels are queued.
constexpr int kMaxQueuedKernels = 256;
// Over twice what a launch on an H200 costs. A driver may still be submitting
// on a thread of its own when the calls have returned.
constexpr double kSpinSecondsPerKernel = 15e-6;
constexpr double kMinSpinSeconds = 200e-6;
constexpr double kMaxSpinSeconds = 0.1;
constexpr int kMaxAttempts = 4;

}  // namespace

absl::StatusOr<double> Stopwatch::Time(int repeats, int kernels,
                                       Enqueue enqueue) {
  QCONV_ASSIGN_OR_RETURN(const auto spin,
                         programs_.Get({.text = std::string(kSpinSource)}));
  const QueuePool::Loan queue = queues_.Alone();
  if (sink_ == nullptr) {
    QCONV_ASSIGN_OR_RETURN(
        sink_,
        QCONV_CL_CREATE(context_.api, clCreateBuffer, context_.handle.get(),
                        CL_MEM_READ_WRITE, sizeof(cl_uint), nullptr));
  }
  const int group = std::max(kMaxQueuedKernels / kernels, 1);
  double total = 0;
  for (int left = repeats; left > 0; left -= group) {
    QCONV_ASSIGN_OR_RETURN(
        const double seconds,
        TimeGroup(*queue, *spin, std::min(group, left), kernels, enqueue));
    total += seconds;
  }
  return total / repeats;
}

absl::StatusOr<double> Stopwatch::TimeGroup(CommandQueue& queue,
                                            const Program& spin, int repeats,
                                            int kernels, Enqueue enqueue) {
  double needed = kMinSpinSeconds + kSpinSecondsPerKernel * repeats * kernels;
  for (int attempt = 1;; ++attempt) {
    const auto rounds = static_cast<int32_t>(
        std::clamp(std::min(1.5 * needed, kMaxSpinSeconds) / seconds_per_round_,
                   1e3, 1e9));
    cl_mem sink = sink_.get();
    Handle<cl_event> spun;
    Handle<cl_event> done;
    const auto start = std::chrono::steady_clock::now();
    QCONV_RETURN_IF_ERROR(queue.Run(spin.KernelFor(queue), {&sink, 1},
                                    {.local = {1, 1, 1}, .scalars = {rounds}},
                                    &spun));
    for (int run = 1; run <= repeats; ++run) {
      QCONV_RETURN_IF_ERROR(enqueue(queue, run == repeats ? &done : nullptr));
    }
    QCONV_RETURN_IF_ERROR(queue.Flush());
    const std::chrono::duration<double> launching =
        std::chrono::steady_clock::now() - start;
    QCONV_RETURN_IF_ERROR(queue.Finish());

    const auto seconds = [&](cl_profiling_info from,
                             cl_event last) -> absl::StatusOr<double> {
      QCONV_ASSIGN_OR_RETURN(const std::chrono::duration<double> time,
                             queue.TimeBetween(spun.get(), from, last));
      return time.count();
    };
    QCONV_ASSIGN_OR_RETURN(const double spinning,
                           seconds(CL_PROFILING_COMMAND_START, spun.get()));
    seconds_per_round_ = std::max(spinning / rounds, 1e-10);
    needed = std::max(needed, launching.count());
    // A host that never keeps up makes the result too long, never too short.
    if (spinning >= needed || attempt == kMaxAttempts) {
      return seconds(CL_PROFILING_COMMAND_END, done.get());
    }
  }
}

}  // namespace qconv::opencl
