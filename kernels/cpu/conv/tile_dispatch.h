// Cuts a job into register tiles, whose sizes are template arguments.

#ifndef QCONV_KERNELS_CPU_CONV_TILE_DISPATCH_H_
#define QCONV_KERNELS_CPU_CONV_TILE_DISPATCH_H_

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

// Runs Tile::Run<pixels, kVectors> on the job's pixels [first, end).
template <typename Tile, int kVectors, int kPixels = Tile::MaxPixels(kVectors)>
QCONV_INLINE void RunTilesOf(int pixels, const TileJob& job, int first,
                             int end) {
  if (pixels == kPixels) {
    Tile::template Run<kPixels, kVectors>(job, first, end);
  } else if constexpr (kPixels > 1) {
    RunTilesOf<Tile, kVectors, kPixels - 1>(pixels, job, first, end);
  }
}

// The pixels are spread evenly over the fewest tiles, since a tile of one or
// two pixels cannot hide the multiplier's latency.
template <typename Tile, int kVectors = Tile::kMaxVectors>
void RunJob(const TileJob& job) {
  if constexpr (kVectors > 1) {
    if (job.channels <= (kVectors - 1) * Tile::Simd::kLanes) {
      return RunJob<Tile, kVectors - 1>(job);
    }
  }
  constexpr int kMaxPixels = Tile::MaxPixels(kVectors);
  const int tiles = (job.pixels + kMaxPixels - 1) / kMaxPixels;
  const int smaller = job.pixels / tiles;
  const int split = job.pixels % tiles * (smaller + 1);
  if (split > 0) RunTilesOf<Tile, kVectors>(smaller + 1, job, 0, split);
  RunTilesOf<Tile, kVectors>(smaller, job, split, job.pixels);
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_TILE_DISPATCH_H_
