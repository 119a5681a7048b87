#include "engine/cpu/drivers/shuffle.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/pixel_ranges.h"
#include "engine/cpu/image_buffers.h"
#include "kernels/cpu/movement/shuffle.h"
#include "kernels/layers/positions.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

using Axes = std::vector<StridedCopy::Axis>;

// A block's windows stay in the level 1 cache.
constexpr int64_t kMaxBlockBytes = 2048;

// Moves as much of `outer`, from the innermost, as makes a block.
Axes TakeBlock(Axes& outer, int element_bytes) {
  Axes block;
  int64_t room = kMaxBlockBytes / element_bytes;
  while (!outer.empty() && outer.back().size <= room) {
    room /= outer.back().size;
    block.insert(block.begin(), outer.back());
    outer.pop_back();
  }
  if (outer.empty()) return block;
  StridedCopy::Axis& next = outer.back();
  while (next.size % room != 0) --room;
  block.insert(block.begin(), {room, next.stride});
  next = {next.size / room, next.stride * room};
  return block;
}

// The windows for the kShuffleBytes at `offsets`. None reaches past `last`.
std::vector<ShuffleWindow> WindowsOf(std::span<const int32_t> offsets,
                                     int32_t last) {
  std::vector<int32_t> sorted(offsets.begin(), offsets.end());
  std::ranges::sort(sorted);
  std::vector<ShuffleWindow> windows;
  for (const int32_t first : sorted) {
    if (!windows.empty() && first < windows.back().offset + kShuffleBytes)
      continue;
    ShuffleWindow& window = windows.emplace_back();
    window.offset = std::min(first, last + 1 - kShuffleBytes);
    for (int i = 0; i < kShuffleBytes; ++i) {
      const int32_t place = offsets[i] - window.offset;
      window.places[i] =
          place >= 0 && place < kShuffleBytes ? place : ShuffleWindow::kNothing;
    }
  }
  return windows;
}

class ShuffleDriver : public Driver {
 public:
  // `offsets` are those of a block's bytes, and `outer` counts the blocks.
  ShuffleDriver(const StridedCopy& layer, std::span<const int32_t> offsets,
                Axes outer, VectorSet vectors)
      : layer_(layer),
        outer_(std::move(outer)),
        block_bytes_(std::ssize(offsets)),
        kernels_(KernelsFor<ShuffleKernels>(vectors)) {
    if (outer_.empty()) outer_.emplace_back();
    const int32_t last = std::ranges::max(offsets);
    std::vector<std::vector<ShuffleWindow>> lists;
    for (int64_t next = 0; next < block_bytes_; next += kShuffleBytes) {
      lists.push_back(WindowsOf(
          offsets.subspan(std::min(next, block_bytes_ - kShuffleBytes),
                          kShuffleBytes),
          last));
      windows_each_ =
          std::max(windows_each_, static_cast<int>(lists.back().size()));
    }
    for (const std::vector<ShuffleWindow>& list : lists) {
      // A repeated window gives the same bytes again.
      windows_.insert(windows_.end(), list.begin(), list.end());
      windows_.insert(windows_.end(), windows_each_ - list.size(),
                      list.front());
    }
  }

  std::string_view kernel_name() const override { return "shuffle"; }
  int64_t size_bytes() const override {
    return std::ssize(windows_) * int64_t{sizeof(ShuffleWindow)};
  }

  void Run(const Geometry& /*geometry*/, std::span<const ImageBuffers> images,
           Team team) const override {
    // The blocks are divided as pixels are.
    ForEachPixelRange({1, CountOfPositions(outer_), block_bytes_}, images, team,
                      [&](const ImageBuffers& image, Interval blocks) {
                        RunBlocks(image, blocks);
                      });
  }

 private:
  void RunBlocks(const ImageBuffers& image, Interval blocks) const {
    const int bytes = ElementBytes(layer_.type);
    const auto [size, stride] = outer_.back();
    for (int64_t block = blocks.first; block < blocks.end;) {
      const int64_t count = std::min(blocks.end - block, size - block % size);
      kernels_.shuffle(
          {.windows = windows_.data(),
           .windows_each = windows_each_,
           .block_bytes = block_bytes_,
           .blocks = count,
           .source = image.input.data +
                     (layer_.first_element + PositionOf(outer_, block)) * bytes,
           .source_step = stride * bytes,
           .output = image.output.data + block * block_bytes_});
      block += count;
    }
  }

  const StridedCopy& layer_;
  Axes outer_;
  const int64_t block_bytes_;
  const ShuffleKernels kernels_;
  std::vector<ShuffleWindow> windows_;
  int windows_each_ = 1;
};

}  // namespace

std::unique_ptr<Driver> MakeShuffleDriver(const StridedCopy& layer,
                                          VectorSet vectors) {
  const int bytes = ElementBytes(layer.type);
  const StridedCopy::Axis across = layer.axes.back();
  // A slice of channels, which may be a view, is among those that this leaves.
  if (layer.axes.size() < 3 || across.size * bytes >= kShuffleBytes)
    return nullptr;
  Axes outer = layer.axes;
  const Axes block = TakeBlock(outer, bytes);
  int64_t reach = kShuffleBytes;
  for (const auto& [size, stride] : block)
    reach += (size - 1) * std::abs(stride) * bytes;
  // Offsets within a block have 32 bits.
  if (reach > std::numeric_limits<int32_t>::max()) return nullptr;
  const std::vector<int32_t> offsets = ByteOffsets(block, bytes);
  if (std::ssize(offsets) < kShuffleBytes) return nullptr;
  return std::make_unique<ShuffleDriver>(layer, offsets, std::move(outer),
                                         vectors);
}

}  // namespace qconv::cpu
