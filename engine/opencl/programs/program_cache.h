// A device's built programs, in memory and on disk.

#ifndef QCONV_ENGINE_OPENCL_PROGRAMS_PROGRAM_CACHE_H_
#define QCONV_ENGINE_OPENCL_PROGRAMS_PROGRAM_CACHE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <semaphore>
#include <string>
#include <unordered_map>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/opencl/programs/disk_cache.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/command_queue.h"
#include "engine/opencl/runtime/platform.h"
#include "engine/support/lru_order.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {

class Program {
 public:
  // Each queue has its own, since setting arguments is not thread-safe.
  cl_kernel KernelFor(const CommandQueue& queue) const {
    return kernels_[queue.index()].get();
  }

 private:
  friend class ProgramCache;

  std::string key_;
  // Held while it is built or checked, so that each happens once.
  std::mutex mutex_;
  // Null until it is built.
  Handle<cl_program> program_;
  std::array<Handle<cl_kernel>, kQueues> kernels_;
  std::optional<absl::Status> verdict_;
};

// Thread-safe. A program lives on for those who hold it when it leaves.
class ProgramCache {
 public:
  // A test's verdict, or the error that kept it from reaching one.
  struct Verdict {
    absl::Status status;
  };
  using Test = absl::FunctionRef<absl::StatusOr<Verdict>()>;

  // At most `max_builds` run at once.
  ProgramCache(const Context& context, const DiskCache& disk, int max_builds);

  // Slow, unless it is in memory.
  absl::StatusOr<std::shared_ptr<Program>> Get(const ProgramSource& source);

  // Runs `test` unless `program` has a verdict. A pass is also kept on disk,
  // under what `describe` returns: all that the host gives the program in the
  // test. So it does not outlive a change of the packing or the launch.
  absl::Status SelfCheck(
      Program& program,
      absl::FunctionRef<absl::StatusOr<std::string>()> describe, Test test);

  // From now on, Get is CANCELLED where it would have to build.
  void Stop() { stopped_ = true; }

 private:
  absl::Status Build(const ProgramSource& source, Program& program);

  const Context& context_;
  const DiskCache& disk_;
  std::counting_semaphore<> builders_;
  std::atomic<bool> stopped_ = false;

  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Program>> programs_;
  LruOrder order_;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_PROGRAMS_PROGRAM_CACHE_H_
