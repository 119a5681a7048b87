#include "engine/model/arena.h"

#include <iterator>

#include "base/integers.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

using Storage = Placement::Storage;

// A cache line, and the widest vector.
constexpr int64_t kAlignment = 64;

// Gives each value the lowest offset that is free for its whole lifetime.
void PackArena(std::span<const Lifetime> lifetimes,
               std::span<const int64_t> image_bytes, ArenaLayout& layout) {
  const auto end_of = [&](int value) {
    const int64_t end =
        SaturatingSum(layout.placements[value].offset, image_bytes[value]);
    return SaturatingProduct({CeilDiv(end, kAlignment), kAlignment});
  };
  std::vector<Lifetime> alive;  // In the order of their offsets.
  for (const Lifetime& lifetime : lifetimes) {
    std::erase_if(alive, [&](const Lifetime& other) {
      return other.last < lifetime.first;
    });
    Placement& placement = layout.placements[lifetime.value];
    placement.storage = Storage::kArena;
    auto next = alive.begin();
    for (; next != alive.end(); ++next) {
      const int64_t gap =
          layout.placements[next->value].offset - placement.offset;
      if (gap >= image_bytes[lifetime.value]) break;
      placement.offset = end_of(next->value);
    }
    alive.insert(next, lifetime);
    if (end_of(lifetime.value) > layout.size_bytes) {
      layout.size_bytes = end_of(lifetime.value);
      layout.highest_value = lifetime.value;
    }
  }
}

}  // namespace

ArenaLayout ArenaLayout::Create(const Model& model,
                                std::span<const int64_t> image_bytes,
                                std::span<const OperationRun> steps,
                                const Views& views) {
  ArenaLayout layout;
  std::vector<Placement>& placements = layout.placements;
  placements.resize(model.values.size());
  for (int i = 0; i < std::ssize(model.inputs); ++i) {
    placements[model.inputs[i]] = {Storage::kInput, i};
  }
  for (int i = 0; i < std::ssize(model.outputs); ++i) {
    placements[model.outputs[i]] = {Storage::kOutput, i};
  }
  PackArena(FindLifetimes(model, steps, views), image_bytes, layout);
  for (int value = 0; value < std::ssize(placements); ++value) {
    const auto [base, first_channel] = Resolve(views, value);
    const TensorInfo& info = model.values[base];
    placements[value] = placements[base];
    placements[value].offset += PixelBytes(info.data_type, first_channel);
    placements[value].stride =
        PixelBytes(info.data_type, DimensionsOf(info).image.channels);
  }
  return layout;
}

}  // namespace qconv
