// Shallow layers, whose weights all stay in the level 1 cache. The output is
// written once, in order and in whole lines, wherever the pixels end.
//
// A period is the fewest pixels that fill whole lines: 1, 2 or 4. A tile is one
// line of three periods, which is small enough for the processor to overlap one
// tile's rounding with the next one's products.

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/conv/epilogue.h"
#include "kernels/cpu/shallow/line.h"
#include "kernels/cpu/shallow/shallow.h"

namespace qconv::cpu {
namespace {

using Simd = Avx512Simd;
using U32 = Simd::U32;
constexpr int kPeriods = kStreamPixels / Line::kVectors;

// A line takes its first `kSplit` vectors from one pixel and the rest from the
// next, or with kOneVector each from a pixel of its own.
constexpr int kOneVector = 0;

template <template <typename> typename Scale, int kPeriod>
class Streamer {
 public:
  [[gnu::noinline]] static void Run(const StreamJob& job) {
    const Streamer streamer(job);
    constexpr int64_t kStep = int64_t{kPeriods} * kPeriod;
    for (int64_t next = 0, pixels = job.pixels; next < pixels; next += kStep) {
      // The last step goes over pixels that are done rather than past the end.
      streamer.Step(Min(next, pixels - kStep));
    }
  }

 private:
  QCONV_INLINE explicit Streamer(const StreamJob& job)
      : job_(job),
        epilogue_(*job.epilogue),
        range_(ByteRangeOf(epilogue_.range)),
        channels_(int64_t{job.vectors} * Simd::kLanes) {}

  template <int kSplit>
  static constexpr int PixelOf(int v) {
    if (kSplit == kOneVector) return v;
    return v < kSplit ? 0 : 1;
  }

  // The periods from pixel `first`.
  QCONV_INLINE void Step(int64_t first) const {
    const uint8_t* source = job_.source + first * job_.source_step;
    uint8_t* output = job_.output + first * channels_;
    if (kPeriod == 4 && job_.vectors == 1) {
      return Tile<kOneVector>(source, 0, output);
    }
    for (int64_t channel = 0;; source += job_.source_step) {
      for (; channel + Line::kBytes <= channels_; channel += Line::kBytes) {
        Tile<Line::kVectors>(source, channel, output + channel);
      }
      const int64_t left = (channels_ - channel) / Simd::kLanes;
      if (kPeriod == 1 || left == 0) return;
      if (kPeriod == 2 || left == 2) {
        Tile<2>(source, channel, output + channel);
      } else if (left == 1) {
        Tile<1>(source, channel, output + channel);
      } else {
        Tile<3>(source, channel, output + channel);
      }
      channel += Line::kBytes - channels_;
      output += channels_;
    }
  }

  // The line that starts with `channel` of the pixel at `source`.
  template <int kSplit>
  QCONV_INLINE void Tile(const uint8_t* source, int64_t channel,
                         uint8_t* output) const {
    constexpr int kStride = kSplit == kOneVector ? 0 : Simd::kLanes;
    Line sums[kPeriods];
    QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
      const auto initial = Load<U32>(job_.initial + channel + v * kStride);
      QCONV_UNROLL for (Line& line : sums) line.vectors[v] = initial;
    }
    const uint8_t* weights = job_.weights + channel * kWordBytes;
    int rows = job_.rows;
    do {
      const uint8_t* word = source;
      const uint8_t* const end = word + job_.words * kWordBytes;
      do {
        // Keeps one pointer for all pixels, where the compiler would step each.
        asm("" : "+r"(word));
        AddWord<kSplit, kStride>(word, weights, sums);
        weights += channels_ * kWordBytes + kStreamOverlap * Simd::kBytes;
        word += kWordBytes;
      } while (word != end);
      source += job_.source_row_step;
    } while (--rows != 0);
    Scale<Simd> scales[Line::kVectors];
    QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
      scales[v] = Scale<Simd>::Of(epilogue_, channel + v * kStride);
    }
    QCONV_UNROLL for (int p = 0; p < kPeriods; ++p) {
      Store(Simd::TransposeWords(ToBytes(sums[p], scales, range_)),
            output + p * kPeriod * channels_);
    }
  }

  template <int kSplit, int kStride>
  QCONV_INLINE void AddWord(const uint8_t* word, const uint8_t* weights,
                            Line (&sums)[kPeriods]) const {
    U32 factors[Line::kVectors];
    QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
      factors[v] = Load<U32>(weights + v * kStride * kWordBytes);
      // Loaded once, not for each period.
      if constexpr (kStride != 0) asm("" : "+v"(factors[v]));
    }
    QCONV_UNROLL for (int p = 0; p < kPeriods; ++p) {
      QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
        const int64_t pixel = p * kPeriod + PixelOf<kSplit>(v);
        sums[p].vectors[v] = AddProducts(
            sums[p].vectors[v],
            Splat<U32>(Load<uint32_t>(word + pixel * job_.source_step)),
            factors[v]);
      }
    }
  }

  // Copies, as stores could alias the originals.
  const StreamJob job_;
  const Epilogue epilogue_;
  const ByteRange range_;
  const int64_t channels_;
};

}  // namespace

void StreamLines(const StreamJob& job) {
  WithScale<Simd>(job.epilogue->path,
                  [&]<template <typename> typename Scale>() {
                    if (job.vectors % 4 == 0)
                      return Streamer<Scale, 1>::Run(job);
                    if (job.vectors % 2 == 0)
                      return Streamer<Scale, 2>::Run(job);
                    Streamer<Scale, 4>::Run(job);
                  });
}

}  // namespace qconv::cpu
