// One task as a kernel on one device: its weights and its programs.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_KERNEL_STEP_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_KERNEL_STEP_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/model/model.h"
#include "engine/opencl/execution/random_inputs.h"
#include "engine/opencl/execution/runtime.h"
#include "engine/opencl/execution/task.h"
#include "engine/opencl/execution/trial.h"
#include "engine/opencl/programs/program_cache.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/command_queue.h"
#include "engine/opencl/runtime/memory_pool.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {

// A tile, ready to serve.
struct Tile {
  int index = 0;
  std::shared_ptr<Program> program;
};

// Sizes that are near enough to share a tuner's choice.
using SizeClass = std::pair<int, int>;
SizeClass SizeClassOf(const Geometry& geometry, int64_t batch);

// Thread-safe.
class KernelStep {
 public:
  // A tile at one size.
  struct Call {
    Tile tile;
    Launch launch;
  };

  // Uploads the weights, and builds and checks the default tiles. Slow.
  static absl::StatusOr<std::shared_ptr<KernelStep>> Create(
      Runtime& runtime, std::shared_ptr<const Model> model, Task task,
      const Variant& variant, std::unique_ptr<Lowering> lowering);

  const Task& task() const { return task_; }
  const Lowering& lowering() const { return *lowering_; }

  // Builds and checks a tile. Slow.
  absl::StatusOr<Tile> BuildTile(int index) const;

  // The tuner's choice for this size, or else the variant's. Never builds.
  Call CallFor(std::span<const Geometry> geometries, int64_t batch) const;
  Call DefaultCallFor(std::span<const Geometry> geometries,
                      int64_t batch) const;
  void Prefer(SizeClass size, Tile tile);
  // True once for each size, so that it is tuned once.
  bool ClaimTuning(SizeClass size);

  // `tensors` are the inputs, then the output. `event` may be null.
  absl::Status Enqueue(CommandQueue& queue, const Call& call,
                       std::span<const cl_mem> tensors, cl_mem indices,
                       Handle<cl_event>* event) const;

  // Takes the utility queue.
  absl::StatusOr<std::vector<uint8_t>> Output(const Call& call,
                                              const Trial& trial) const;

 private:
  KernelStep(Runtime& runtime, std::shared_ptr<const Model> model, Task task,
             bool needs_self_check, std::unique_ptr<Lowering> lowering);

  absl::Status UploadConstants();
  absl::Status BuildDefaultTiles();
  absl::Status SelfCheck(const Tile& tile) const;
  absl::StatusOr<ProgramCache::Verdict> CompareWithReference(
      const Call& call, const RandomInputs& inputs) const;

  Runtime& runtime_;
  const std::shared_ptr<const Model> model_;
  const Task task_;
  const bool needs_self_check_;
  const std::unique_ptr<const Lowering> lowering_;
  MemoryPool::Loan constants_;
  // Of the constants, if there is a self-check to keep on disk.
  std::string digest_;
  // By index, or only the one that the options force.
  std::vector<Tile> default_tiles_;

  mutable std::mutex mutex_;
  std::map<SizeClass, Tile> preferred_;
  std::set<SizeClass> claimed_;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_KERNEL_STEP_H_
