// Lays out one image's values in the memory of the host.

#ifndef QCONV_ENGINE_MODEL_ARENA_H_
#define QCONV_ENGINE_MODEL_ARENA_H_

#include <cstdint>
#include <span>
#include <vector>

#include "engine/model/lifetimes.h"
#include "engine/model/model.h"

namespace qconv {

// The host keeps buffers of this size from batch to batch, whatever waits, so
// no request is charged for them.
inline constexpr int64_t kUncountedArenaBytes = 16 << 20;

// Where one image of a value lives.
struct Placement {
  // kNone is for a value that stays within a step.
  enum class Storage { kNone, kInput, kOutput, kArena };

  Storage storage = Storage::kNone;
  // Which input or output of the model holds it.
  int index = 0;
  // In bytes, from the start of the storage, and from one pixel to the next.
  int64_t offset = 0;
  int64_t stride = 0;
};

// Intermediate values share one arena by lifetime.
struct ArenaLayout {
  // `image_bytes` is Plan::image_bytes. Each of `striped` covers steps that
  // threads go through at their own pace, each with its part of every value.
  // The values that those steps use share no memory. In a small arena, a place
  // then serves only values of one size, so that it stays in one thread's
  // cache.
  static ArenaLayout Create(const Model& model,
                            std::span<const int64_t> image_bytes,
                            std::span<const OperationRun> steps,
                            const Views& views = {},
                            std::span<const OperationRun> striped = {});

  // Per Model::values.
  std::vector<Placement> placements;
  // A multiple of a cache line, or kSaturated.
  int64_t size_bytes = 0;
  // The value that gave the arena its size, if it has one.
  int highest_value = 0;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_ARENA_H_
