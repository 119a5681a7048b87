#include "engine/opencl/execution/kernel_step.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "engine/model/model.h"
#include "engine/opencl/execution/random_inputs.h"
#include "engine/opencl/execution/runtime.h"
#include "engine/opencl/execution/task.h"
#include "engine/opencl/programs/disk_cache.h"
#include "engine/opencl/programs/program_cache.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/command_queue.h"
#include "engine/opencl/runtime/memory_pool.h"
#include "engine/opencl/runtime/queue_pool.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/tolerance.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {

SizeClass SizeClassOf(const Geometry& geometry, int64_t batch) {
  return {std::bit_width<uint64_t>(batch * geometry.output.pixels()),
          std::bit_width<uint64_t>(geometry.output.width)};
}

absl::StatusOr<std::shared_ptr<KernelStep>> KernelStep::Create(
    Runtime& runtime, std::shared_ptr<const Model> model, Task task,
    const Variant& variant, std::unique_ptr<Lowering> lowering) {
  std::shared_ptr<KernelStep> step(
      new KernelStep(runtime, std::move(model), std::move(task),
                     variant.needs_self_check, std::move(lowering)));
  QCONV_RETURN_IF_ERROR(step->UploadConstants());
  QCONV_RETURN_IF_ERROR(step->BuildDefaultTiles());
  return step;
}

KernelStep::KernelStep(Runtime& runtime, std::shared_ptr<const Model> model,
                       Task task, bool needs_self_check,
                       std::unique_ptr<Lowering> lowering)
    : runtime_(runtime),
      model_(std::move(model)),
      task_(std::move(task)),
      needs_self_check_(needs_self_check && !runtime.options.skip_self_check),
      lowering_(std::move(lowering)) {}

absl::Status KernelStep::UploadConstants() {
  const std::vector<std::vector<uint8_t>> constants = lowering_->Constants();
  std::vector<int64_t> sizes;
  sizes.reserve(constants.size());
  for (const auto& constant : constants) {
    sizes.push_back(std::ssize(constant));
    if (!needs_self_check_ || !runtime_.disk.enabled()) continue;
    digest_ += Digest(
        {reinterpret_cast<const char*>(constant.data()), constant.size()});
  }
  QCONV_ASSIGN_OR_RETURN(constants_, runtime_.memory.AllocateWeights(sizes));
  const QueuePool::Loan queue = runtime_.queues.Utility();
  for (size_t i = 0; i < constants.size(); ++i) {
    QCONV_RETURN_IF_ERROR(
        queue->Write((*constants_)[i].memory.get(), constants[i]));
  }
  return queue->Finish();
}

absl::Status KernelStep::BuildDefaultTiles() {
  const std::optional<int> forced = runtime_.options.tile;
  const int count = forced ? 1 : lowering_->default_tile_count();
  std::vector<absl::StatusOr<Tile>> tiles(count);
  InParallel(count, [&](int index) {
    tiles[index] =
        BuildTile(forced ? *forced % lowering_->tile_count() : index);
  });
  for (absl::StatusOr<Tile>& tile : tiles) {
    QCONV_ASSIGN_OR_RETURN(default_tiles_.emplace_back(), std::move(tile));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tile> KernelStep::BuildTile(int index) const {
  Tile tile = {.index = index};
  QCONV_ASSIGN_OR_RETURN(tile.program,
                         runtime_.programs.Get(lowering_->Source(index)));
  if (needs_self_check_) QCONV_RETURN_IF_ERROR(SelfCheck(tile));
  return tile;
}

absl::Status KernelStep::SelfCheck(const Tile& tile) const {
  std::optional<RandomInputs> inputs;
  Call call = {.tile = tile};
  const auto describe = [&]() -> absl::StatusOr<std::string> {
    QCONV_ASSIGN_OR_RETURN(RandomInputs made,
                           RandomInputs::ForSelfCheck(task_));
    inputs.emplace(std::move(made));
    call.launch = lowering_->LaunchOfRun(tile.index, inputs->geometries(),
                                         inputs->batch());
    return absl::StrCat(digest_, absl::StrJoin(call.launch.global, ","), " ",
                        absl::StrJoin(call.launch.local, ","), " ",
                        absl::StrJoin(call.launch.scalars, ","));
  };
  return runtime_.programs.SelfCheck(*tile.program, describe, [&] {
    return CompareWithReference(call, *inputs);
  });
}

absl::StatusOr<ProgramCache::Verdict> KernelStep::CompareWithReference(
    const Call& call, const RandomInputs& inputs) const {
  QCONV_ASSIGN_OR_RETURN(const Trial trial, Trial::Upload(runtime_, inputs));
  QCONV_ASSIGN_OR_RETURN(const auto output, Output(call, trial));
  absl::Status compared =
      WithPrefix(absl::StrCat(lowering_->KernelName(call.tile.index),
                              " differs from the reference: "),
                 inputs.CompareWithReference(output));
  // Past a tolerance the weights may be to blame, and others share the program.
  if (!compared.ok() && HasTolerance(task_.first().layer)) return compared;
  return ProgramCache::Verdict{std::move(compared)};
}

KernelStep::Call KernelStep::CallFor(std::span<const Geometry> geometries,
                                     int64_t batch) const {
  const std::lock_guard lock(mutex_);
  const auto found = preferred_.find(SizeClassOf(geometries.front(), batch));
  if (found == preferred_.end()) return DefaultCallFor(geometries, batch);
  const Tile& tile = found->second;
  return {tile, lowering_->LaunchOfRun(tile.index, geometries, batch)};
}

KernelStep::Call KernelStep::DefaultCallFor(
    std::span<const Geometry> geometries, int64_t batch) const {
  const Tile& tile = default_tiles_.at(
      runtime_.options.tile ? 0
                            : lowering_->ChooseTile(geometries.front(), batch));
  return {tile, lowering_->LaunchOfRun(tile.index, geometries, batch)};
}

void KernelStep::Prefer(SizeClass size, Tile tile) {
  const std::lock_guard lock(mutex_);
  preferred_[size] = std::move(tile);
}

bool KernelStep::ClaimTuning(SizeClass size) {
  const std::lock_guard lock(mutex_);
  return !preferred_.contains(size) && claimed_.insert(size).second;
}

absl::Status KernelStep::Enqueue(CommandQueue& queue, const Call& call,
                                 std::span<const cl_mem> tensors,
                                 cl_mem indices,
                                 Handle<cl_event>* event) const {
  absl::InlinedVector<cl_mem, 16> buffers(tensors.begin(), tensors.end());
  if (lowering_->takes_image_indices()) buffers.push_back(indices);
  for (const Buffer& constant : *constants_)
    buffers.push_back(constant.memory.get());
  return queue.Run(call.tile.program->KernelFor(queue), buffers, call.launch,
                   event);
}

absl::StatusOr<std::vector<uint8_t>> KernelStep::Output(
    const Call& call, const Trial& trial) const {
  return trial.Output(runtime_, [&](CommandQueue& queue) {
    return Enqueue(queue, call, trial.tensors, trial.indices, nullptr);
  });
}

}  // namespace qconv::opencl
