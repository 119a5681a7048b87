#include "engine/model/arena.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <utility>

#include "base/integers.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

using Storage = Placement::Storage;

// A cache line, and the widest vector.
constexpr int64_t kAlignment = 64;
// Values of many sizes would outgrow the caches, were each size kept apart.
constexpr int64_t kMostBytesBySize = 8 << 20;

int64_t AlignedEnd(int64_t offset, int64_t bytes) {
  return SaturatingProduct(
      {CeilDiv(SaturatingSum(offset, bytes), kAlignment), kAlignment});
}

// Gives each value the lowest offset that is free for its whole lifetime.
void PackArena(std::span<const Lifetime> lifetimes,
               std::span<const int64_t> image_bytes, ArenaLayout& layout) {
  const auto end_of = [&](int value) {
    return AlignedEnd(layout.placements[value].offset, image_bytes[value]);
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

// Gives each value the place of an earlier one of its size, or else a new one.
void PackBySize(std::span<const Lifetime> lifetimes,
                std::span<const int64_t> image_bytes, ArenaLayout& layout) {
  // The latest value in each place.
  std::map<int64_t, std::vector<Lifetime>> holders_by_size;
  for (const Lifetime& lifetime : lifetimes) {
    const int64_t bytes = image_bytes[lifetime.value];
    std::vector<Lifetime>& holders = holders_by_size[bytes];
    const auto ended = std::ranges::find_if(
        holders, [&](Lifetime other) { return other.last < lifetime.first; });
    Placement& placement = layout.placements[lifetime.value];
    if (ended != holders.end()) {
      placement = layout.placements[std::exchange(*ended, lifetime).value];
      continue;
    }
    holders.push_back(lifetime);
    placement = {.storage = Storage::kArena, .offset = layout.size_bytes};
    layout.size_bytes = AlignedEnd(placement.offset, bytes);
    layout.highest_value = lifetime.value;
  }
}

// Makes a value that ends within one of `runs` last to the end of that run.
void StretchOver(std::span<const OperationRun> runs,
                 std::span<const OperationRun> steps,
                 std::span<Lifetime> lifetimes) {
  const auto step_at = [&](int operation) {
    return static_cast<int>(
        std::ranges::lower_bound(steps, operation, {}, &OperationRun::first) -
        steps.begin());
  };
  std::vector<int> last_steps(steps.size());
  std::iota(last_steps.begin(), last_steps.end(), 0);
  for (const OperationRun& run : runs) {
    const int end = step_at(run.end());
    std::fill(last_steps.begin() + step_at(run.first), last_steps.begin() + end,
              end - 1);
  }
  for (Lifetime& lifetime : lifetimes)
    lifetime.last = last_steps[lifetime.last];
}

}  // namespace

ArenaLayout ArenaLayout::Create(const Model& model,
                                std::span<const int64_t> image_bytes,
                                std::span<const OperationRun> steps,
                                const Views& views,
                                std::span<const OperationRun> striped) {
  ArenaLayout layout;
  std::vector<Placement>& placements = layout.placements;
  placements.resize(model.values.size());
  for (int i = 0; i < std::ssize(model.inputs); ++i) {
    placements[model.inputs[i]] = {Storage::kInput, i};
  }
  for (int i = 0; i < std::ssize(model.outputs); ++i) {
    placements[model.outputs[i]] = {Storage::kOutput, i};
  }
  std::vector<Lifetime> lifetimes = FindLifetimes(model, steps, views);
  StretchOver(striped, steps, lifetimes);
  ArenaLayout by_size = layout;
  PackArena(lifetimes, image_bytes, layout);
  if (!striped.empty()) {
    PackBySize(lifetimes, image_bytes, by_size);
    if (by_size.size_bytes <= kMostBytesBySize) layout = std::move(by_size);
  }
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
