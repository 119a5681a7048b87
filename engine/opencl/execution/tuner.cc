#include "engine/opencl/execution/tuner.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/opencl/execution/kernel_step.h"
#include "engine/opencl/execution/random_inputs.h"
#include "engine/opencl/execution/runtime.h"
#include "engine/opencl/opencl_device.h"
#include "engine/opencl/programs/disk_cache.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/command_queue.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {
namespace {

// Sizes that come while this many wait keep the variant's choice.
constexpr int kMaxWaiting = 4096;
// A tile's time is the best of kRounds, each of which holds up serving for
// about kRoundSeconds and its spin.
constexpr int kRounds = 3;
constexpr double kRoundSeconds = 1e-3;
constexpr double kMaxRepeats = 50;

}  // namespace

absl::StatusOr<std::vector<TileTiming>> Tuner::Tune(
    KernelStep& step, std::span<const Geometry> geometries, int64_t batch) {
  const Geometry& geometry = geometries.front();
  const Lowering& lowering = step.lowering();
  absl::Status stopped = absl::CancelledError("the device is closing");
  std::vector<absl::StatusOr<Tile>> tiles(lowering.tile_count(), stopped);
  InParallel(lowering.tile_count(), [&](int index) {
    if (!stopping_) tiles[index] = step.BuildTile(index);
  });
  if (stopping_) return stopped;

  const RandomInputs inputs(step.task(), geometries, batch);
  QCONV_ASSIGN_OR_RETURN(const Trial trial, Trial::Upload(runtime_, inputs));
  QCONV_ASSIGN_OR_RETURN(
      const auto expected,
      step.Output(step.DefaultCallFor(geometries, batch), trial));
  const auto try_tile = [&](int index) -> absl::StatusOr<double> {
    QCONV_ASSIGN_OR_RETURN(const Tile tile, tiles[index]);
    const KernelStep::Call call = {
        tile, lowering.LaunchOfRun(index, geometries, batch)};
    QCONV_ASSIGN_OR_RETURN(const auto output, step.Output(call, trial));
    QCONV_RETURN_IF_ERROR(inputs.Compare(expected, output));
    return Time(step, call, trial);
  };

  std::vector<TileTiming> timings;
  std::optional<int> best;
  for (int index = 0; index < lowering.tile_count(); ++index) {
    if (stopping_) return stopped;
    timings.push_back({lowering.KernelName(index), try_tile(index)});
    const absl::StatusOr<double>& seconds = timings.back().seconds;
    if (seconds.ok() && (!best || *seconds < *timings[*best].seconds))
      best = index;
  }
  if (!best) return timings.front().seconds.status();
  const SizeClass size = SizeClassOf(geometry, batch);
  runtime_.disk.Put(KeyFor(step, size), timings[*best].kernel);
  Adopt(step, size, *tiles[*best]);
  return timings;
}

void Tuner::Request(const std::shared_ptr<KernelStep>& step,
                    std::span<const Geometry> geometries, int64_t batch) {
  const SizeClass size = SizeClassOf(geometries.front(), batch);
  if (step->lowering().tile_count() == 1 || waiting_ >= kMaxWaiting ||
      !step->ClaimTuning(size))
    return;
  ++waiting_;
  worker_.Post([this, weak = std::weak_ptr(step),
                kept = std::vector(geometries.begin(), geometries.end()), batch,
                size] {
    --waiting_;
    const std::shared_ptr<KernelStep> held = weak.lock();
    if (held == nullptr || stopping_ || !runtime_.health().ok() ||
        Recall(*held, size))
      return;
    const absl::Status status = Tune(*held, kept, batch).status();
    if (!status.ok() && !stopping_) LogIfError(runtime_.Diagnose(status));
  });
}

bool Tuner::Recall(KernelStep& step, SizeClass size) {
  const std::optional<std::string> name = runtime_.disk.Get(KeyFor(step, size));
  for (int index = 0; index < step.lowering().tile_count(); ++index) {
    if (step.lowering().KernelName(index) != name) continue;
    absl::StatusOr<Tile> tile = step.BuildTile(index);
    if (!tile.ok()) return false;
    Adopt(step, size, *std::move(tile));
    return true;
  }
  return false;
}

void Tuner::Adopt(KernelStep& step, SizeClass size, Tile tile) {
  step.Prefer(size, std::move(tile));
  ++generation_;
}

absl::StatusOr<double> Tuner::Time(const KernelStep& step,
                                   const KernelStep::Call& call,
                                   const Trial& trial) {
  const auto enqueue = [&](CommandQueue& queue, Handle<cl_event>* event) {
    return step.Enqueue(queue, call, trial.tensors, trial.indices, event);
  };
  QCONV_ASSIGN_OR_RETURN(double best, runtime_.stopwatch.Time(1, 1, enqueue));
  const auto repeats =
      static_cast<int>(std::clamp(kRoundSeconds / best, 1.0, kMaxRepeats));
  for (int round = 0; round < kRounds; ++round) {
    QCONV_ASSIGN_OR_RETURN(const double seconds,
                           runtime_.stopwatch.Time(repeats, 1, enqueue));
    best = std::min(best, seconds);
  }
  return best;
}

std::string Tuner::KeyFor(const KernelStep& step, SizeClass size) const {
  // The source stands for the variant, its release and the layer's options.
  const ProgramSource source = step.lowering().Source(0);
  std::string key =
      absl::StrCat("tile ", runtime_.context->identity, Digest(source.text),
                   source.build_options, " ", step.lowering().tile_count(), " ",
                   size.first, " ", size.second);
  if (const ConvShape* const shape = ConvShapeOf(step.task().first().layer)) {
    for (const int value :
         {shape->groups, shape->group_inputs, shape->group_outputs,
          shape->y.taps, shape->y.stride, shape->y.dilation, shape->x.taps,
          shape->x.stride, shape->x.dilation}) {
      absl::StrAppend(&key, " ", value);
    }
  }
  return key;
}

}  // namespace qconv::opencl
