// A command queue, with pinned memory for its transfers.

#ifndef QCONV_ENGINE_OPENCL_RUNTIME_COMMAND_QUEUE_H_
#define QCONV_ENGINE_OPENCL_RUNTIME_COMMAND_QUEUE_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/cpu/threads/thread_pool.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/platform.h"
#include "kernels/opencl/variant.h"
#include "kernels/reference/reference.h"

namespace qconv::opencl {

// Three queues run batches, so that one batch's transfers overlap another's
// arithmetic, also when two have ended together. One more takes uploads of
// weights, self-checks and timing.
inline constexpr int kBatchQueues = 3;
inline constexpr int kUtilityQueue = kBatchQueues;
inline constexpr int kQueues = kBatchQueues + 1;

// Fills what a kernel is then expected to overwrite.
inline constexpr uint8_t kPoison = 0xA5;

// For one thread at a time. Commands run in order, and have run after Finish.
class CommandQueue {
 public:
  static absl::StatusOr<std::unique_ptr<CommandQueue>> Create(
      const Context& context, int index);
  ~CommandQueue();

  int index() const { return index_; }

  // Gathers `parts` of `part_bytes` each, which it is done with on return.
  absl::Status Write(cl_mem buffer, std::span<const uint8_t* const> parts,
                     int64_t part_bytes);
  template <typename Values>
  absl::Status Write(cl_mem buffer, const Values& values) {
    const auto* const data = reinterpret_cast<const uint8_t*>(values.data());
    return Write(buffer, {&data, 1}, std::span(values).size_bytes());
  }
  // Scatters into `parts`, which are complete after Finish.
  absl::Status Read(cl_mem buffer, std::span<uint8_t* const> parts,
                    int64_t part_bytes, int64_t offset = 0);
  absl::Status Read(cl_mem buffer, std::span<uint8_t> bytes,
                    int64_t offset = 0);
  absl::Status Fill(cl_mem buffer, int64_t size_bytes, uint8_t value);

  // Its arguments are `buffers`, then the launch's scalars. `event` may be
  // null.
  absl::Status Run(cl_kernel kernel, std::span<const cl_mem> buffers,
                   const Launch& launch, Handle<cl_event>* event);

  absl::Status Flush();
  absl::Status Finish();
  // Waits for what an error or a cancellation left, and drops its reads.
  void Abandon();
  // The time from point `from` of `first` to the end of `last`, by the device's
  // clock. Only the utility queue records that, and both must have finished.
  absl::StatusOr<std::chrono::nanoseconds> TimeBetween(cl_event first,
                                                       cl_profiling_info from,
                                                       cl_event last) const;

  // Whether the device still answers.
  absl::Status Probe();

 private:
  // A read into the staging memory, and where its bytes belong.
  struct PendingRead {
    Handle<cl_event> done;
    std::span<const uint8_t> staged;
    // They go to these parts, from byte `begin` of the first on.
    std::vector<uint8_t*> parts;
    int64_t part_bytes = 0;
    int64_t begin = 0;
  };

  CommandQueue(const Context& context, int index)
      : context_(context), index_(index) {}

  // Calls `copy` on ranges that cover [0, size_bytes), in parallel if that
  // pays.
  void ShareCopy(int64_t size_bytes,
                 absl::FunctionRef<void(int64_t first, int64_t end)> copy);

  // Staging memory that no pending command uses.
  absl::StatusOr<uint8_t*> Stage(int64_t size_bytes);

  const Context& context_;
  const int index_;
  Handle<cl_command_queue> handle_;
  Handle<cl_mem> probe_;
  Handle<cl_mem> pinned_;
  // `pinned_`, mapped by the first transfer.
  uint8_t* staging_ = nullptr;
  int64_t staged_bytes_ = 0;
  std::vector<PendingRead> reads_;
  // POCL finishes compiling a kernel at its first launch, and only the launch's
  // event tells if that failed. A GPU's launches have none, as they cost time.
  std::vector<Handle<cl_event>> launches_;
  // Started by the first large transfer.
  std::optional<cpu::ThreadPool> copiers_;
  bool busy_ = false;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_RUNTIME_COMMAND_QUEUE_H_
