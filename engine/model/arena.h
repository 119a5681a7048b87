// Lays out one image's values in the memory of the host.

#ifndef QCONV_ENGINE_MODEL_ARENA_H_
#define QCONV_ENGINE_MODEL_ARENA_H_

#include <cstdint>
#include <span>
#include <vector>

#include "engine/model/lifetimes.h"
#include "engine/model/model.h"

namespace qconv {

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
  // `image_bytes` is Plan::image_bytes.
  static ArenaLayout Create(const Model& model,
                            std::span<const int64_t> image_bytes,
                            std::span<const OperationRun> steps,
                            const Views& views = {});

  // Per Model::values.
  std::vector<Placement> placements;
  // A multiple of a cache line, or kSaturated.
  int64_t size_bytes = 0;
  // The value that gave the arena its size, if it has one.
  int highest_value = 0;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_ARENA_H_
