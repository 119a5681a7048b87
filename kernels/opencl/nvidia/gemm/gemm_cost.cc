#include "kernels/opencl/nvidia/gemm/gemm_cost.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/integers.h"

namespace qconv::opencl::nvidia {
namespace {

// What one compute unit takes for the parts of a tile, in microseconds. These
// and the factors below are fitted to every tile's time on 68 int8 layers, at
// batches from 3 to 1,056, on an H200 (`./run bench gpu --tiles`). The fit is
// by least squares, with extra weight on a wrong choice of tile.
struct Rates {
  // For a million products, bytes of pixels and bytes of weights.
  double products;
  double pixel_bytes;
  double weight_bytes;
  // For a thousand outputs, and for four warps' bookkeeping.
  double outputs;
  double bookkeeping;
  // The rest is for a work group that nothing overlaps: its start, a load's
  // latency, a step's overhead, and the share of the work that adds to those.
  double start;
  double latency;
  double step;
  double exposed_share;
};

constexpr Rates kTapRates = {0.125, 29.4,  6.91,  0.072, 0.004,
                             0.948, 0.446, 0.039, 0.413};
constexpr Rates kLoaderRates = {0.176, 23.7,  3.12,  0.107, 0.199,
                                1.388, 0.057, 0.278, 0.061};
constexpr Rates kPatchRates = {0.170, 9.03,  12.9,  0.049, 0.467,
                               1.437, 0.033, 0.169, 0.670};
constexpr Rates kStreamRates = {0.245, 5.25,  9.07,  0.015, 0.003,
                                1.151, 0.965, 0.014, 0.016};
// For a million streamed bytes that the level 1 cache has not seen.
constexpr double kFreshBytesRate = 5.92;

const Rates& RatesOf(const GemmTile& tile) {
  if (tile.feed == Feed::kStream) return kStreamRates;
  if (tile.feed == Feed::kPatch) return kPatchRates;
  return tile.loader_warps > 0 ? kLoaderRates : kTapRates;
}

// Beside loads of 16 bytes.
double NarrowLoadFactor(const GemmLayout& layout, Feed feed) {
  if (feed == Feed::kStream)
    return layout.gathers() || layout.piece == 4 ? 15.5 : 1;
  if (layout.gathers()) return 3.26;
  return layout.chunk < 16 ? 1.69 : 1;
}

double LoadTime(const GemmProblem& problem, const GemmTile& tile) {
  const GemmLayout& layout = problem.layout;
  const int64_t bytes = tile.feed == Feed::kPatch
                            ? (tile.pixels + layout.halo) * layout.pixel_bytes
                            : tile.pixels * layout.depth;
  const double time = 1e-6 * RatesOf(tile).pixel_bytes *
                      static_cast<double>(bytes) *
                      NarrowLoadFactor(layout, tile.feed);
  if (tile.feed != Feed::kStream) return time;
  const double addends = problem.output.paired ? tile.channels : 0;
  return time +
         1e-6 * kFreshBytesRate * tile.pixels *
             (layout.fresh_share * static_cast<double>(layout.depth) + addends);
}

double OutputTime(const GemmTiles& tiles, const GemmTile& tile) {
  const GemmProblem& problem = tiles.problem();
  const Rates& rates = RatesOf(tile);
  double time = 1e-3 * rates.outputs * tile.pixels * tile.channels;
  if (problem.output.paired) time *= 1.7;
  if (tile.feed == Feed::kStream && !tiles.HoldsTables(tile)) time *= 6.17;
  return time + rates.bookkeeping * tile.warps / 4;
}

// A little more than the longer of two times that mostly overlap.
double Overlapped(double a, double b) {
  return std::sqrt(std::hypot(a * a, b * b));
}

}  // namespace

double MicrosecondsOf(const GemmTiles& tiles, const GemmTile& tile,
                      const GemmExtent& extent) {
  const GemmProblem& problem = tiles.problem();
  const Rates& rates = RatesOf(tile);
  const bool streams = tile.feed == Feed::kStream;
  const auto depth = static_cast<double>(RoundUp(problem.layout.depth, 32));
  const double multiplying =
      1e-6 * rates.products * tile.pixels * tiles.Columns(tile) * depth;
  const double weights =
      1e-6 * rates.weight_bytes * tiles.Columns(tile) * depth;
  const double loop = std::hypot(
      multiplying, LoadTime(problem, tile) + (streams ? 0 : weights));
  const double output = OutputTime(tiles, tile);

  const int steps = tiles.Steps(tile);
  int steps_ahead = streams ? tile.reads_ahead : tile.stages;
  if (!streams && steps > tile.stages && tile.loader_warps == 0) --steps_ahead;
  // Fewer than eight warps cannot keep a compute unit busy.
  const double alone = (streams ? 0 : rates.start) +
                       steps * (rates.latency / steps_ahead + rates.step) +
                       rates.exposed_share * (loop + output) *
                           std::sqrt(std::max(8.0 / tile.warps, 1.0));

  const int64_t pixel_step = tiles.PixelStep(tile, extent);
  const int64_t groups =
      CeilDiv(tiles.Groups(tile, pixel_step), problem.compute_units);
  const auto waves =
      static_cast<double>(CeilDiv(groups, tiles.Residents(tile)));
  const double turn = Overlapped(
      static_cast<double>(groups) * std::hypot(loop, output), waves * alone);
  if (!streams) return turn;
  return rates.start + weights * static_cast<double>(groups) +
         turn * static_cast<double>(CeilDiv(extent.pixels, pixel_step));
}

}  // namespace qconv::opencl::nvidia
