#include "kernels/opencl/nvidia/gemm/gemm_tiles.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "base/integers.h"
#include "kernels/opencl/nvidia/gemm/gemm_cost.h"

namespace qconv::opencl::nvidia {
namespace {

// It is within a few registers of leaving no room for a third.
constexpr GemmTile kTall = {.pixels = 256,
                            .channels = 64,
                            .depth = 64,
                            .stages = 3,
                            .warps = 4,
                            .residents = 3};

// Each of these has a compute unit to itself.
constexpr GemmTile WithLoaders(int pixels, int channels, int stages,
                               Feed feed = Feed::kTaps) {
  return {.pixels = pixels,
          .channels = channels,
          .depth = 128,
          .stages = stages,
          .warps = pixels > 192 ? pixels / 32 : pixels / 16,
          .loader_warps = 4,
          .feed = feed};
}

// More would not leave room for the weights of 128 channels. It also keeps
// stream_signs.cl's numbers within 16 bits.
constexpr int kMostStreamedSteps = 11;

constexpr GemmTile Stream(int pixels, int channels, int reads_ahead,
                          int residents) {
  return {.pixels = pixels,
          .channels = channels,
          .depth = 128,
          .stages = kMostStreamedSteps,
          .warps = pixels / 16,
          .feed = Feed::kStream,
          .reads_ahead = reads_ahead,
          .residents = residents};
}

// Pixels, channels, depth, stages, warps. Each was the fastest on some layer,
// on an H200.
constexpr auto kWgmmaTiles = std::to_array<GemmTile>({
    {64, 64, 128, 8, 4},
    {64, 64, 128, 4, 4},
    {64, 128, 128, 3, 4},
    {128, 64, 128, 3, 4},
    {128, 128, 128, 3, 8},
    kTall,
});
constexpr auto kInt8WgmmaTiles = std::to_array({
    WithLoaders(64, 128, 8),
    WithLoaders(128, 128, 6),
    WithLoaders(192, 128, 5),
    WithLoaders(256, 128, 4),
    WithLoaders(128, 256, 4),
    WithLoaders(64, 32, 12, Feed::kPatch),
    WithLoaders(128, 64, 4, Feed::kPatch),
    WithLoaders(192, 128, 3, Feed::kPatch),
    Stream(64, 64, 2, 3),
    Stream(64, 64, 3, 4),
    Stream(64, 128, 2, 2),
    Stream(128, 128, 4, 1),
    Stream(192, 128, 3, 1),
});
// The last field is the warps along the channels.
constexpr auto kMmaTiles = std::to_array<GemmTile>({
    {64, 64, 64, 6, 4},
    {128, 64, 64, 3, 4},
    {128, 128, 64, 4, 4, 2},
});

// A binary layer's registers go to pixels that are on their way, or to more
// work groups if it is shallow.
std::vector<GemmTile> BinaryStreams(const GemmProblem& problem) {
  const GemmLayout& layout = problem.layout;
  if (layout.depth > 160)
    return {Stream(128, 128, 5, 1), Stream(64, 128, 5, 2)};
  const bool light = layout.channels <= 64 && layout.depth <= 96 &&
                     problem.output.type == DataType::kBit;
  return {Stream(64, 128, 1, light ? 5 : 3)};
}

// What every GPU with these instructions lets a work group have, with the
// kilobyte that its driver keeps.
int64_t MostLocalBytes(Instruction instruction) {
  return (instruction == Instruction::kWgmma ? 227 : 49) << 10;
}

// Roughly those of a whole work group that does not stream.
int GroupRegisters(const GemmTile& tile, int columns, bool paired) {
  constexpr int kForAddresses = 40;
  const int sums = tile.pixels * columns / (32 * tile.warps);
  const int addends = paired ? sums / 4 : 0;
  return 32 * (tile.warps + tile.loader_warps) *
         (sums + addends + kForAddresses);
}

}  // namespace

int GemmTile::register_limit() const {
  return std::min(kUnitRegisters / (residents * warps * 32) / 8 * 8, 255);
}

GemmTiles::GemmTiles(const GemmProblem& problem) : problem_(problem) {
  if (problem.instruction == Instruction::kMma) {
    for (const GemmTile& tile : kMmaTiles) Add(tile);
  } else {
    for (const GemmTile& tile : kWgmmaTiles) Add(tile);
    if (problem.binary) {
      for (const GemmTile& tile : BinaryStreams(problem)) Add(tile);
    } else {
      for (const GemmTile& tile : kInt8WgmmaTiles) Add(tile);
    }
  }
  PickDefaults();
}

void GemmTiles::PickDefaults() {
  // Each costs half a second to build, and must gain this share on average.
  constexpr int kMostDefaults = 5;
  constexpr double kLeastGain = 0.004;
  constexpr double kLaunchMicroseconds = 0.8;
  // From 2^9 to 2^20 pixels.
  constexpr int kSizes = 23;
  std::array<double, kSizes> best;
  best.fill(std::numeric_limits<double>::max());
  // The times if `tile` joined those that are picked.
  const auto best_with = [&](const GemmTile& tile) {
    std::array<double, kSizes> times = best;
    for (int size = 0; size < kSizes; ++size) {
      const auto pixels = static_cast<int64_t>(std::exp2(9 + size / 2.0));
      const GemmExtent extent = {.pixels = pixels,
                                 .positions = pixels + pixels / 8};
      times[size] =
          std::min(times[size],
                   kLaunchMicroseconds + MicrosecondsOf(*this, tile, extent));
    }
    return times;
  };
  const auto mean_log = [](const std::array<double, kSizes>& times) {
    double sum = 0;
    for (const double time : times) sum += std::log(time);
    return sum / kSizes;
  };
  while (default_count_ <
         std::min<int64_t>(kMostDefaults, std::ssize(tiles_))) {
    const auto next = std::ranges::min_element(
        tiles_.begin() + default_count_, tiles_.end(), {},
        [&](const GemmTile& tile) { return mean_log(best_with(tile)); });
    const std::array<double, kSizes> times = best_with(*next);
    if (mean_log(best) - mean_log(times) < kLeastGain) return;
    best = times;
    std::iter_swap(next, tiles_.begin() + default_count_++);
  }
}

void GemmTiles::Add(GemmTile tile) {
  const GemmLayout& layout = problem_.layout;
  if (!Allows(tile.feed)) return;
  // Only plain copies are worth warps of their own.
  if (tile.loader_warps > 0 && layout.chunk < 16) return;

  const int group = std::min(layout.order_channels, tile.channels) *
                    tile.warps_along_channels;
  // A wgmma is at most 256 wide, the rows that sum the inputs included.
  if (problem_.output.input_sums) tile.channels = std::min(tile.channels, 128);
  tile.channels = static_cast<int>(RoundUp(tile.channels, group));
  const int64_t parts = CeilDiv(layout.channels, tile.channels);
  tile.channels =
      static_cast<int>(RoundUp(CeilDiv(layout.channels, parts), group));
  if (layout.sliced()) {
    while (tile.channels > 0 && layout.slice_channels % tile.channels != 0)
      tile.channels -= group;
    if (tile.channels == 0) return;
  }
  while (tile.depth > 32 && layout.depth <= tile.depth / 2) tile.depth /= 2;
  if (tile.feed == Feed::kPatch)
    tile.depth = static_cast<int>(std::gcd(layout.pixel_bytes, tile.depth));

  if (tile.feed == Feed::kStream && Steps(tile) > tile.stages) return;
  tile.stages = std::min(tile.stages, Steps(tile));
  tile.reads_ahead = std::min(tile.reads_ahead, Steps(tile));
  if (tile.feed == Feed::kTaps) {
    // Sums that spill out of the registers take five times as long.
    if (GroupRegisters(tile, Columns(tile), /*paired=*/false) > kUnitRegisters)
      return;
    // Each loader takes a slot in every pass over the pixels.
    const int loaders =
        32 * (tile.loader_warps > 0 ? tile.loader_warps : tile.warps);
    if (tile.pixels * tile.depth / 16 % loaders != 0) return;
    // Fewer sums leave room anyway, and more need it all.
    if (tile.pixels * Columns(tile) != 128 * 32 * tile.warps ||
        problem_.output.paired)
      tile.residents = 0;
  }
  const int64_t room =
      MostLocalBytes(problem_.instruction) / std::max(tile.residents, 1);
  const bool mma = problem_.instruction == Instruction::kMma;
  while ((mma || tile.feed == Feed::kPatch) && tile.stages > (mma ? 2 : 3) &&
         LocalBytes(tile) > room)
    --tile.stages;
  if (LocalBytes(tile) > room) return;

  if (std::ranges::count(tiles_, tile) == 0) tiles_.push_back(tile);
}

bool GemmTiles::Allows(Feed feed) const {
  if (feed == Feed::kPatch) return problem_.layout.halo > 0;
  if (feed == Feed::kTaps) return true;
  // The other outputs take too long to leave few work groups waiting on them.
  const DataType type = problem_.output.type;
  return problem_.layout.Streams() && !problem_.stages_output() &&
         (type == DataType::kBit || Is8Bit(type));
}

bool GemmTiles::any_streams() const {
  return std::ranges::count(tiles_, Feed::kStream, &GemmTile::feed) > 0;
}

int GemmTiles::Steps(const GemmTile& tile) const {
  const int taps = tile.feed == Feed::kPatch ? problem_.layout.row_taps : 1;
  return static_cast<int>(CeilDiv(problem_.layout.depth, tile.depth) / taps);
}

int GemmTiles::Columns(const GemmTile& tile) const {
  return tile.channels + (problem_.output.input_sums ? 16 : 0);
}

int64_t GemmTiles::LocalBytes(const GemmTile& tile) const {
  constexpr int64_t kWindowBytes = 16;
  const GemmLayout& layout = problem_.layout;
  int64_t buffer_rows = Columns(tile);
  int64_t for_pixels = 0;
  if (tile.feed == Feed::kTaps) {
    buffer_rows += tile.pixels;
    for_pixels = tile.pixels * kWindowBytes;
  } else if (tile.feed == Feed::kPatch) {
    buffer_rows *= layout.row_taps;
    for_pixels =
        (tile.pixels + layout.halo) * (layout.pixel_bytes + kWindowBytes);
  }
  if (problem_.stages_output())
    for_pixels += tile.pixels * (tile.channels | 32) + 8;
  // With the alignment, the signals and the kilobyte that the driver keeps.
  return (tile.stages * buffer_rows + 8) * tile.depth + for_pixels + 256 + 1024;
}

bool GemmTiles::HoldsTables(const GemmTile& tile) const {
  constexpr int kForAddresses = 24;
  const GemmLayout& layout = problem_.layout;
  const auto words = [&](int64_t steps) {
    return CeilDiv(std::min(layout.depth, steps * tile.depth), 32) * 4;
  };
  const int64_t loading =
      words(tile.reads_ahead) * (layout.gathers() ? 3 : 2) / 2;
  const int tables = tile.channels / 4 * problem_.output.tables;
  const int addends = problem_.output.paired ? tile.channels / 4 : 0;
  return Columns(tile) / 2 + loading + words(2) + addends + tables +
             kForAddresses <=
         tile.register_limit();
}

int64_t GemmTiles::Groups(const GemmTile& tile, int64_t pixels) const {
  return CeilDiv(pixels, tile.pixels) *
         CeilDiv(problem_.layout.channels, tile.channels);
}

int64_t GemmTiles::LaunchedGroups(const GemmTile& tile, int64_t pixels) const {
  if (tile.loader_warps == 0 || tile.feed != Feed::kTaps)
    return Groups(tile, pixels);
  // Those that stay keep their channels.
  const int64_t across = Groups(tile, 1);
  const int64_t room = problem_.compute_units * Residents(tile);
  return std::min(Groups(tile, pixels),
                  std::max<int64_t>(room / across, 1) * across);
}

int64_t GemmTiles::Residents(const GemmTile& tile) const {
  if (tile.feed == Feed::kStream) return tile.residents;
  constexpr int64_t kLocalBytes = 228 << 10;
  const int registers =
      GroupRegisters(tile, Columns(tile), problem_.output.paired);
  return std::max<int64_t>(std::min<int64_t>(kLocalBytes / LocalBytes(tile),
                                             kUnitRegisters / registers),
                           1);
}

int64_t GemmTiles::PixelStep(const GemmTile& tile,
                             const GemmExtent& extent) const {
  if (tile.feed == Feed::kTaps) return extent.pixels;
  if (tile.feed == Feed::kPatch) return extent.positions;
  const int64_t room = int64_t{problem_.compute_units} * tile.residents /
                       Groups(tile, 1) * tile.pixels;
  const int64_t period = extent.period == 1 ? tile.pixels : extent.period;
  const int64_t periods = CeilDiv(extent.pixels, period);
  const int64_t turns = CeilDiv(periods, std::max<int64_t>(room / period, 1));
  return std::min(CeilDiv(periods, turns) * period, extent.pixels);
}

int GemmTiles::Choose(const GemmExtent& extent) const {
  const auto fastest =
      std::ranges::min_element(tiles_.begin(), tiles_.begin() + default_count_,
                               {}, [&](const GemmTile& tile) {
                                 return MicrosecondsOf(*this, tile, extent);
                               });
  return static_cast<int>(fastest - tiles_.begin());
}

}  // namespace qconv::opencl::nvidia
