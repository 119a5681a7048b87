// Times kernels by the device's clock. A host launches more slowly than a GPU
// runs small kernels, so they wait behind a spinning one until all are queued.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_STOPWATCH_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_STOPWATCH_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/opencl/programs/program_cache.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/command_queue.h"
#include "engine/opencl/runtime/platform.h"
#include "engine/opencl/runtime/queue_pool.h"

namespace qconv::opencl {

// Thread-safe. Nothing else runs on the device while it measures.
class Stopwatch {
 public:
  // Enqueues one run, giving `event`, which may be null, to its last kernel.
  using Enqueue =
      absl::FunctionRef<absl::Status(CommandQueue&, Handle<cl_event>* event)>;

  Stopwatch(const Context& context, ProgramCache& programs, QueuePool& queues)
      : context_(context), programs_(programs), queues_(queues) {}

  // The mean seconds of `repeats` runs of `kernels` kernels each.
  absl::StatusOr<double> Time(int repeats, int kernels, Enqueue enqueue);

 private:
  // The seconds of all the runs behind one spin.
  absl::StatusOr<double> TimeGroup(CommandQueue& queue, const Program& spin,
                                   int repeats, int kernels, Enqueue enqueue);

  const Context& context_;
  ProgramCache& programs_;
  QueuePool& queues_;

  // These belong to the holder of the utility queue.
  Handle<cl_mem> sink_;
  double seconds_per_round_ = 1e-8;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_STOPWATCH_H_
