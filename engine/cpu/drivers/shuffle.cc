#include "engine/cpu/drivers/shuffle.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <numeric>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/pixel_ranges.h"
#include "engine/cpu/image_buffers.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/movement/shuffle.h"
#include "kernels/layers/positions.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

using Axes = std::vector<StridedCopy::Axis>;

// A block's windows stay in the level 1 cache.
constexpr int64_t kMaxBlockBytes = 2048;
// A smaller block loses more than stripes gain.
constexpr int64_t kMinDividingElements = 128;

int64_t LargestDivisor(int64_t number, int64_t most) {
  while (number % most != 0) --most;
  return most;
}

// Moves as much of `outer`, from the innermost, as makes a block. If it can,
// that divides `row_elements`, so that a stripe has whole blocks.
Axes TakeBlock(Axes& outer, int element_bytes, int64_t row_elements) {
  Axes block;
  int64_t room = kMaxBlockBytes / element_bytes;
  if (row_elements >= kMinDividingElements) room = std::min(room, row_elements);
  while (!outer.empty() && outer.back().size <= room) {
    room /= outer.back().size;
    block.insert(block.begin(), outer.back());
    outer.pop_back();
  }
  if (outer.empty()) return block;
  StridedCopy::Axis& next = outer.back();
  const int64_t taken = CountOfPositions(block);
  int64_t part =
      LargestDivisor(std::gcd(next.size, row_elements / taken), room);
  if (part * taken < kMinDividingElements)
    part = LargestDivisor(next.size, room);
  block.insert(block.begin(), {part, next.stride});
  next = {next.size / part, next.stride * part};
  return block;
}

// The starts of the fewest windows of `bytes` that hold `offsets`. None reaches
// past `last`.
std::vector<int32_t> WindowsOf(std::span<const int32_t> offsets, int bytes,
                               int32_t last) {
  std::vector<int32_t> sorted(offsets.begin(), offsets.end());
  std::ranges::sort(sorted);
  std::vector<int32_t> starts;
  for (const int32_t first : sorted) {
    if (starts.empty() || first >= starts.back() + bytes)
      starts.push_back(std::min(first, last + 1 - bytes));
  }
  return starts;
}

class ShuffleDriver : public Driver {
 public:
  // `offsets` are those of a block's bytes, and `outer` counts the blocks.
  ShuffleDriver(const StridedCopy& layer, std::span<const int32_t> offsets,
                Axes outer, VectorSet set)
      : layer_(layer),
        outer_(std::move(outer)),
        block_bytes_(std::ssize(offsets)),
        kernels_(KernelsFor<ShuffleKernels>(set)) {
    if (outer_.empty()) outer_.emplace_back();
    if (block_bytes_ >= kernels_.wide_bytes)
      vector_bytes_ = kernels_.wide_bytes;
    const auto [first, last] = std::ranges::minmax(offsets);
    stays_in_block_ = first == 0 && last == block_bytes_ - 1;
    std::vector<std::span<const int32_t>> vectors;
    std::vector<std::vector<int32_t>> windows;
    for (int64_t next = 0; next < block_bytes_; next += vector_bytes_) {
      vectors.push_back(offsets.subspan(
          std::min(next, block_bytes_ - vector_bytes_), vector_bytes_));
      windows.push_back(WindowsOf(vectors.back(), vector_bytes_, last));
      windows_each_ =
          std::max(windows_each_, static_cast<int>(windows.back().size()));
    }
    for (size_t i = 0; i < vectors.size(); ++i) {
      // A repeated window gives the same bytes again.
      windows[i].resize(windows_each_, int32_t{windows[i].front()});
      for (const int32_t start : windows[i]) AddWindow(start, vectors[i]);
    }
  }

  std::string_view kernel_name() const override { return "shuffle"; }
  int64_t size_bytes() const override {
    return std::ssize(starts_) * int64_t{sizeof(int32_t)} + std::ssize(places_);
  }

  Striping StripingFor(const Geometry& geometry,
                       int /*stripes*/) const override {
    if (CountOfPositions(outer_) % geometry.output.height != 0)
      return Striping::kNone;
    const bool keeps_blocks =
        stays_in_block_ && layer_.first_element == 0 && outer_.size() == 1 &&
        outer_.front().stride * ElementBytes(layer_.type) == block_bytes_;
    return keeps_blocks && geometry.input == geometry.output
               ? Striping::kReadsOwnRows
               : Striping::kReadsAnyRows;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    // The blocks are divided as pixels are.
    const int64_t rows = team.stripe().count > 1 ? geometry.output.height : 1;
    ForEachPixelRange({rows, CountOfPositions(outer_) / rows, block_bytes_},
                      images, team,
                      [&](const ImageBuffers& image, Interval blocks) {
                        RunBlocks(image, blocks);
                      });
  }

 private:
  void AddWindow(int32_t start, std::span<const int32_t> offsets) {
    starts_.push_back(start);
    for (const int32_t offset : offsets) {
      const int32_t place = offset - start;
      places_.push_back(
          place >= 0 && place < vector_bytes_ ? place : ShuffleJob::kNothing);
    }
  }

  void RunBlocks(const ImageBuffers& image, Interval blocks) const {
    const int bytes = ElementBytes(layer_.type);
    const auto [size, stride] = outer_.back();
    const auto shuffle = vector_bytes_ == kLeastShuffleBytes
                             ? kernels_.shuffle_narrow
                             : kernels_.shuffle_wide;
    for (int64_t block = blocks.first; block < blocks.end;) {
      const int64_t count = std::min(blocks.end - block, size - block % size);
      shuffle(
          {.offsets = starts_.data(),
           .places = places_.data(),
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
  int vector_bytes_ = kLeastShuffleBytes;
  // Whether a block reads just as many neighbouring bytes as it writes.
  bool stays_in_block_ = false;
  // As in a ShuffleJob.
  std::vector<int32_t> starts_;
  AlignedVector<uint8_t> places_;
  int windows_each_ = 1;
};

}  // namespace

std::unique_ptr<Driver> MakeShuffleDriver(const StridedCopy& layer,
                                          VectorSet vectors) {
  const int bytes = ElementBytes(layer.type);
  const StridedCopy::Axis across = layer.axes.back();
  // A slice of channels, which may be a view, is among those that this leaves.
  if (layer.axes.size() < 3 || across.size * bytes >= kLeastShuffleBytes)
    return nullptr;
  Axes outer = layer.axes;
  const ImageShape shape = layer.output.value_or(ImageShape{});
  const Axes block = TakeBlock(outer, bytes, shape.width * shape.channels);
  int64_t reach = kMaxBlockBytes;
  for (const auto& [size, stride] : block)
    reach += (size - 1) * std::abs(stride) * bytes;
  // Offsets within a block have 32 bits.
  if (reach > std::numeric_limits<int32_t>::max()) return nullptr;
  const std::vector<int32_t> offsets = ByteOffsets(block, bytes);
  if (std::ssize(offsets) < kLeastShuffleBytes) return nullptr;
  return std::make_unique<ShuffleDriver>(layer, offsets, std::move(outer),
                                         vectors);
}

}  // namespace qconv::cpu
