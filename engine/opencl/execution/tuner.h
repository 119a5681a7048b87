// Finds the fastest tile of an operation at a size, by timing them all.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_TUNER_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_TUNER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/opencl/execution/kernel_step.h"
#include "engine/opencl/execution/runtime.h"
#include "engine/opencl/opencl_device.h"
#include "engine/support/worker_pool.h"
#include "kernels/layers/types.h"

namespace qconv::opencl {

// Thread-safe.
class Tuner {
 public:
  explicit Tuner(Runtime& runtime) : runtime_(runtime) {}
  // Drops the work that has not begun.
  ~Tuner() { stopping_ = true; }

  // Changes whenever a step has got a new choice.
  int64_t generation() const { return generation_; }

  // Makes `step` prefer the winner, and keeps it on disk. Slow. `geometries`
  // are per operation of the step.
  absl::StatusOr<std::vector<TileTiming>> Tune(
      KernelStep& step, std::span<const Geometry> geometries, int64_t batch);

  // Returns at once. Unless the size has been seen to, another thread takes the
  // winner from the disk or else calls Tune.
  void Request(const std::shared_ptr<KernelStep>& step,
               std::span<const Geometry> geometries, int64_t batch);

 private:
  // Whether the disk has a winner that `step` now prefers.
  bool Recall(KernelStep& step, SizeClass size);
  void Adopt(KernelStep& step, SizeClass size, Tile tile);
  absl::StatusOr<double> Time(const KernelStep& step,
                              const KernelStep::Call& call, const Trial& trial);
  std::string KeyFor(const KernelStep& step, SizeClass size) const;

  Runtime& runtime_;
  std::atomic<int64_t> generation_ = 0;
  std::atomic<int> waiting_ = 0;
  std::atomic<bool> stopping_ = false;
  WorkerPool worker_{1};
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_TUNER_H_
