// What the models on one device share.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_RUNTIME_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_RUNTIME_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "engine/opencl/execution/stopwatch.h"
#include "engine/opencl/opencl_device.h"
#include "engine/opencl/programs/disk_cache.h"
#include "engine/opencl/programs/program_cache.h"
#include "engine/opencl/runtime/command_queue.h"
#include "engine/opencl/runtime/memory_pool.h"
#include "engine/opencl/runtime/platform.h"
#include "engine/opencl/runtime/queue_pool.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {

// How many programs are worth building at once.
int BuildThreads();

// Runs tasks [0, count) on up to BuildThreads() threads of their own.
void InParallel(int count, absl::FunctionRef<void(int)> task);

// Thread-safe.
class Runtime {
 public:
  Runtime(std::string device_id, std::unique_ptr<Context> opened,
          std::vector<std::unique_ptr<CommandQueue>> its_queues,
          OpenClOptions its_options, std::vector<Variant> its_variants);

  // OK, or why the device is lost, which is for good.
  absl::Status health() const;

  // Every failure leaves through here, with no queue held. Drivers have no code
  // of their own for a lost device, so it finds out whether this one still
  // answers. Returns `failure` with the device's id.
  absl::Status Diagnose(const absl::Status& failure);

  const std::string id;
  const std::unique_ptr<const Context> context;
  const OpenClOptions options;
  // Those that run on the device, best first.
  const std::vector<Variant> variants;
  const DiskCache disk;
  MemoryPool memory;
  ProgramCache programs;
  QueuePool queues;
  Stopwatch stopwatch;
  // As Device::kernel_fallbacks.
  std::atomic<int64_t> kernel_fallbacks = 0;

 private:
  mutable std::mutex mutex_;
  absl::Status health_;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_RUNTIME_H_
