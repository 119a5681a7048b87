#include "engine/opencl/execution/runtime.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "engine/cpu/threads/processor.h"
#include "engine/opencl/opencl_device.h"
#include "engine/opencl/runtime/command_queue.h"
#include "engine/opencl/runtime/platform.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {

int BuildThreads() {
  static const int kThreads = std::min(cpu::UsableCores(), 16);
  return kThreads;
}

void InParallel(int count, absl::FunctionRef<void(int)> task) {
  std::atomic<int> next = 0;
  const auto work = [&] {
    for (int index = next++; index < count; index = next++) task(index);
  };
  // Futures, so that a failed allocation reaches the caller.
  std::vector<std::future<void>> helpers(
      std::max(std::min(count, BuildThreads()) - 1, 0));
  for (std::future<void>& helper : helpers)
    helper = std::async(std::launch::async, work);
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

Runtime::Runtime(std::string device_id, std::unique_ptr<Context> opened,
                 std::vector<std::unique_ptr<CommandQueue>> its_queues,
                 OpenClOptions its_options, std::vector<Variant> its_variants)
    : id(std::move(device_id)),
      context(std::move(opened)),
      options(std::move(its_options)),
      variants(std::move(its_variants)),
      disk(options.cache_dir, options.cache_bytes),
      memory(*context, options.memory_bytes > 0
                           ? options.memory_bytes
                           : context->memory_bytes / 4 * 3),
      programs(*context, disk, BuildThreads()),
      queues(std::move(its_queues)),
      stopwatch(*context, programs, queues) {}

absl::Status Runtime::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

absl::Status Runtime::Diagnose(const absl::Status& failure) {
  if (absl::IsResourceExhausted(failure)) memory.FreeIdle();
  const absl::Status probe = queues.Utility()->Probe();
  const std::lock_guard lock(mutex_);
  if (!probe.ok() && !absl::IsResourceExhausted(probe) && health_.ok()) {
    health_ = absl::UnavailableError(
        absl::StrCat(id, " is lost: ", failure.message()));
    LOG(ERROR) << health_.message();
  }
  if (!health_.ok()) return health_;
  return {failure.code(), absl::StrCat(id, ": ", failure.message())};
}

}  // namespace qconv::opencl
