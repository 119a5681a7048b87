#include "kernels/opencl/nvidia/gemm/gemm_tiles.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>

#include "base/integers.h"

namespace qconv::opencl::nvidia {
namespace {

// Pixels, channels, depth, stages, warps. Add shrinks them to fit a layer. The
// tiles and the rules follow the tuner's timings on an H100 and an H200.
constexpr GemmTile kSquare = {128, 128, 128, 3, 8};
constexpr GemmTile kNarrow = {128, 64, 128, 3, 4};
constexpr GemmTile kUneven = {128, 96, 64, 4, 4};
constexpr GemmTile kShort = {64, 128, 128, 3, 4};
constexpr GemmTile kDeepShort = {64, 128, 128, 8, 4};
constexpr GemmTile kSmall = {64, 64, 128, 8, 4};
constexpr GemmTile kTiny = {64, 32, 128, 10, 4};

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
          .warps = pixels / 16,
          .loader_warps = 4,
          .feed = feed};
}
constexpr GemmTile kLoneTall = WithLoaders(192, 128, 5);
constexpr GemmTile kLoneTaller = {.pixels = 256,
                                  .channels = 128,
                                  .depth = 128,
                                  .stages = 4,
                                  .warps = 8,
                                  .loader_warps = 4};
constexpr GemmTile kLoneSquare = WithLoaders(128, 128, 6);
constexpr GemmTile kLoneWide = WithLoaders(128, 256, 4);
constexpr GemmTile kSquarePatch = WithLoaders(128, 128, 3, Feed::kPatch);
constexpr GemmTile kNarrowPatch = WithLoaders(128, 64, 4, Feed::kPatch);
constexpr GemmTile kTinyPatch = WithLoaders(64, 32, 12, Feed::kPatch);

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

constexpr auto kWgmmaTiles =
    std::to_array({kTinyPatch, kSquarePatch, Stream(128, 128, 5, 1),
                   Stream(192, 64, 2, 1), kLoneTall, kLoneWide, kSquare, kTall,
                   kNarrow, kShort, kDeepShort, kSmall});

constexpr GemmTile kMmaSquare = {128, 128, 64, 4, 4, 2};
constexpr GemmTile kMmaNarrow = {128, 64, 64, 3, 4};
constexpr GemmTile kMmaSmall = {64, 64, 64, 6, 4};
constexpr auto kMmaTiles = std::to_array<GemmTile>({kMmaSquare,
                                                    kMmaNarrow,
                                                    kMmaSmall,
                                                    {128, 128, 64, 3, 8, 2},
                                                    {128, 64, 32, 8, 4},
                                                    {256, 64, 64, 3, 8}});

// For a batch that fills the GPU twice over. A shallow layer is bound by its
// output, and wants many sums for each work item.
GemmTile LargestTile(const GemmProblem& problem) {
  const GemmLayout& layout = problem.layout;
  if (layout.gathers() || (problem.output.paired && layout.depth <= 256))
    return kNarrow;
  if (layout.channels <= 64) return layout.depth <= 128 ? kTall : kNarrow;
  if (layout.channels == kUneven.channels) return kUneven;
  if (layout.depth <= 64) return layout.channels % 64 == 0 ? kTall : kUneven;
  return layout.depth <= 192 || layout.channels % 128 != 0 ? kNarrow : kSquare;
}

// Of a compute unit.
constexpr int kRegisters = 1 << 16;

// What every GPU with these instructions lets a work group have, with the
// kilobyte that its driver keeps.
int64_t MostLocalBytes(Instruction instruction) {
  return (instruction == Instruction::kWgmma ? 227 : 49) << 10;
}

}  // namespace

int GemmTile::register_limit() const {
  return std::min(kRegisters / (residents * warps * 32) / 8 * 8, 255);
}

GemmTiles::GemmTiles(const GemmProblem& problem) : problem_(problem) {
  if (problem.instruction == Instruction::kMma) {
    AddRule(problem.layout.channels % 128 == 0 ? kMmaSquare : kMmaNarrow,
            {.least = 1});
    AddRule(kMmaSmall, {});
    for (const GemmTile& tile : kMmaTiles) Add(tile);
    return;
  }
  if (problem.binary) {
    AddBinaryRules();
  } else {
    AddInt8Rules();
  }
  for (const GemmTile& tile : kWgmmaTiles) Add(tile);
}

void GemmTiles::AddBinaryRules() {
  const GemmLayout& layout = problem_.layout;
  bool streams = false;
  if (layout.depth <= 160) {
    const bool light = layout.channels <= 64 && layout.depth <= 96 &&
                       problem_.output.type == DataType::kBit;
    streams = AddRule(Stream(64, 128, 1, light ? 5 : 3), {.least = 0.3});
  } else {
    AddRule(Stream(128, 128, 5, 1), {.least = 2});
    streams = AddRule(Stream(64, 128, 5, 2), {.least = 0.3});
  }
  if (!streams) {
    AddRule(LargestTile(problem_), {.least = 1});
    AddRule(layout.channels >= 128 ? kShort : kNarrow, {.least = 0.5});
  }
  AddRule(layout.channels % 64 == 0 ? kSmall : kTiny, {});
}

void GemmTiles::AddInt8Rules() {
  const GemmLayout& layout = problem_.layout;
  if (layout.gathers() && layout.depth <= 256 &&
      AddRule(Stream(64, 64, 2, 3), {}))
    return;
  const bool deep_patch = layout.pixel_bytes % 128 == 0 &&
                          layout.depth >= 1024 &&
                          AddRule(kTinyPatch, {.most = 2});
  const bool wide = layout.channels >= 128;
  if (layout.channels % 128 == 0 && layout.depth >= 512) {
    const bool patched = deep_patch && layout.channels > 128 &&
                         (AddRule(kSquarePatch, {.least = 0.5, .most = 1}) ||
                          AddRule(kNarrowPatch, {.most = 1}));
    if (!patched) AddOneWaveRule();
  }

  bool streams = false;
  const bool paired = problem_.output.paired;
  if (layout.row_taps > 1 && layout.channels <= 64 && layout.depth <= 384) {
    streams = AddRule(Stream(64, 64, 3, 4), {.least = 4});
  } else if (layout.piece == 16 && layout.channels % 64 == 0) {
    if (layout.halo > 0 && layout.row_taps > 1) {
      // Loading each tap again costs as much as the multiplying does.
      if (layout.channels <= 128)
        streams = AddRule(Stream(192, 128, 3, 1), {.least = 3});
    } else if (layout.channels % 128 == 0 && layout.depth <= 512) {
      GemmTile tile = Stream(64, 128, 2, 2);
      if (layout.depth <= 64) tile = Stream(192, 128, 1, 1);
      if (layout.depth > 256) tile = Stream(128, 128, 4, 1);
      if (layout.depth <= 256 || !paired) streams = AddRule(tile, {.least = 3});
    }
  }
  if (layout.channels % 128 == 0 && layout.depth >= 2048 && layout.row_taps > 1)
    AddRule(kLoneTaller, {.least = 2.5});
  if (!streams) AddRule(LargestTile(problem_), {.least = 2});
  if (wide && deep_patch) {
    AddRule(kShort, {});
    return;
  }
  AddRule(wide && layout.depth >= 512 ? kShort : kNarrow, {.least = 1});
  // With a work group to a compute unit, only a long pipeline hides latency.
  if (wide && layout.depth >= 2048) AddRule(kDeepShort, {.least = 0.5});
  AddRule(layout.channels % 64 == 0 ? kSmall : kTiny, {});
}

// One large tile beats the same area in kShort's on the busiest compute unit.
void GemmTiles::AddOneWaveRule() {
  const int64_t channels = problem_.layout.channels;
  GemmTile tile = channels <= 128 ? kLoneTall : kLoneSquare;
  if (channels > 512 && !problem_.output.input_sums) tile = kLoneWide;
  const double share = static_cast<double>(kShort.pixels * kShort.channels) /
                       (tile.pixels * tile.channels);
  AddRule(tile, {.least = 1 - share, .most = 1});
}

bool GemmTiles::AddRule(const GemmTile& tile, Rule rule) {
  const std::optional<int> index = Add(tile);
  if (!index) return false;
  rule.tile = *index;
  rules_.push_back(rule);
  default_count_ = static_cast<int>(tiles_.size());
  return true;
}

std::optional<int> GemmTiles::Add(GemmTile tile) {
  const GemmLayout& layout = problem_.layout;
  if (!Allows(tile.feed)) return std::nullopt;
  // Only plain copies are worth warps of their own.
  if (tile.loader_warps > 0 && (problem_.binary || layout.chunk < 16))
    return std::nullopt;

  const int group = std::min(layout.order_channels, tile.channels) *
                    tile.warps_along_channels;
  // A wgmma is at most 256 wide, the rows that sum the inputs included.
  if (problem_.output.input_sums) tile.channels = std::min(tile.channels, 128);
  tile.channels = static_cast<int>(RoundUp(tile.channels, group));
  const int64_t parts = CeilDiv(layout.channels, tile.channels);
  tile.channels =
      static_cast<int>(RoundUp(CeilDiv(layout.channels, parts), group));
  while (tile.depth > 32 && layout.depth <= tile.depth / 2) tile.depth /= 2;
  if (tile.feed == Feed::kPatch)
    tile.depth = static_cast<int>(std::gcd(layout.pixel_bytes, tile.depth));

  if (tile.feed == Feed::kStream && Steps(tile) > tile.stages)
    return std::nullopt;
  tile.stages = std::min(tile.stages, Steps(tile));
  tile.reads_ahead = std::min(tile.reads_ahead, Steps(tile));
  if (tile.feed == Feed::kTaps) {
    // Each loader takes a slot in every pass over the pixels.
    const int loaders =
        32 * (tile.loader_warps > 0 ? tile.loader_warps : tile.warps);
    if (tile.pixels * tile.depth / 16 % loaders != 0) return std::nullopt;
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
  if (LocalBytes(tile) > room) return std::nullopt;

  const auto found = std::ranges::find(tiles_, tile);
  const auto index = static_cast<int>(found - tiles_.begin());
  if (found == tiles_.end()) tiles_.push_back(tile);
  return index;
}

bool GemmTiles::Allows(Feed feed) const {
  if (feed == Feed::kPatch) return problem_.layout.halo > 0;
  if (feed == Feed::kTaps) return true;
  // The other outputs take too long to leave few work groups waiting on them.
  const DataType type = problem_.output.type;
  return problem_.layout.Streams() && (type == DataType::kBit || Is8Bit(type));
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
  for (const Rule& rule : rules_) {
    const GemmTile& tile = tiles_[rule.tile];
    const int64_t count = Groups(
        tile, tile.feed == Feed::kPatch ? extent.positions : extent.pixels);
    const double per_unit = static_cast<double>(count) / problem_.compute_units;
    if (per_unit >= rule.least && per_unit <= rule.most) return rule.tile;
  }
  return rules_.back().tile;
}

}  // namespace qconv::opencl::nvidia
