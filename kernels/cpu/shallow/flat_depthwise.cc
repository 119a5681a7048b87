// Depthwise layers whose pixels are so narrow that several fit a line. A row is
// then one run of bytes, and a column of taps is that run shifted by a pixel,
// so every lane works and every load and store is a whole line.

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/conv/epilogue.h"
#include "kernels/cpu/shallow/depthwise_words.h"
#include "kernels/cpu/shallow/line.h"

namespace qconv::cpu {
namespace {

using Simd = Avx512Simd;
using I32 = Simd::I32;
using U32 = Simd::U32;
constexpr int kSide = 3;
// From 32 on, two rows side by side fill a line with fewer shuffles.
constexpr int kMaxChannels = 2 * Simd::kLanes - 1;

// A job's rows, in bytes from the start of an output row.
struct Runs {
  int64_t rows = 0;
  int64_t output_bytes = 0;
  // The first taps of the outputs lie on the image in [first, end). The byte at
  // `first` is `start` from the beginning of its row.
  int64_t first = 0;
  int64_t end = 0;
  int64_t start = 0;
  // After so many bytes the lines start with the same channels again.
  int64_t period = 0;
};

// The bytes of the line at `offset` that lie in [first, end).
QCONV_INLINE uint64_t MaskOf(int64_t offset, int64_t first, int64_t end) {
  const auto before = [=](int64_t edge) QCONV_INLINE_LAMBDA {
    return Simd::FirstMask(
        Min<int64_t>(Max<int64_t>(edge - offset, 0), Line::kBytes));
  };
  return before(end) & ~before(first);
}

// Spreads a table of a block's channels over the line at `offset`.
class Spreader {
 public:
  QCONV_INLINE Spreader(int channels, int offset) : channels_(channels) {
    const I32 bytes = {0,  1,  2,  3,  16, 17, 18, 19,
                       32, 33, 34, 35, 48, 49, 50, 51};
    QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
      const I32 position = bytes + 4 * v + offset % channels;
      // The quotient, as both numbers are small.
      indices_[v] =
          position - (position * (0x10000 / channels + 1) >> 16) * channels;
    }
  }

  QCONV_INLINE Line operator()(const void* table) const {
    const auto* const vectors = static_cast<const uint8_t*>(table);
    const auto low = Load<__m512i>(vectors);
    const auto high =
        Load<__m512i>(vectors + (channels_ > Simd::kLanes ? Simd::kBytes : 0));
    Line line;
    QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
      line.vectors[v] = As<U32>(
          _mm512_permutex2var_epi32(low, As<__m512i>(indices_[v]), high));
    }
    return line;
  }

 private:
  const int channels_;
  I32 indices_[Line::kVectors];
};

// The lines that start `phase` bytes after a multiple of the period.
template <typename Words, template <typename> typename Scale, bool kSigned>
[[gnu::noinline]] void RunPhase(const InterleaveJob& input, const TileJob& job,
                                const Runs runs, int phase) {
  constexpr int kGroups = (kSide + Words::kElements - 1) / Words::kElements;
  const int64_t channels = job.channels;
  const Spreader spread(job.channels, phase);
  const int64_t word_bytes = (channels > Simd::kLanes ? 2 : 1) * Simd::kBytes;
  Line weights[kGroups][kSide];
  QCONV_UNROLL for (int i = 0; i < kGroups * kSide; ++i) {
    weights[i / kSide][i % kSide] = spread(job.weights + i * word_bytes);
  }
  const Line initial = spread(job.initial);
  const LineScales<Scale<Simd>> scales(job, spread);
  const ByteRange range = ByteRangeOf(job.epilogue->range);
  const __m512i padding = _mm512_set1_epi8(static_cast<char>(input.padding[0]));

  for (int64_t row = 0; row < runs.rows; ++row) {
    const uint8_t* sources[kSide];
    uint64_t on_image[kSide];
    QCONV_UNROLL for (int y = 0; y < kSide; ++y) {
      const int64_t offset =
          input.row_offsets[row * kGroups * Words::kElements + y];
      sources[y] =
          input.image + Max<int64_t>(offset, 0) + runs.start - runs.first;
      on_image[y] = ~offset >> 63;
    }
    const bool has_all_rows = (on_image[0] & on_image[1] & on_image[2]) != 0;
    uint8_t* const output =
        job.output + job.output_offsets[row * (job.pixels / runs.rows)];
    const auto line_at = [&]<bool kInside>(int64_t offset) QCONV_INLINE_LAMBDA {
      Line sums = initial;
      QCONV_UNROLL for (int x = 0; x < kSide; ++x) {
        const int64_t tap = offset + x * channels;
        __m512i taps[kSide];
        QCONV_UNROLL for (int y = 0; y < kSide; ++y) {
          taps[y] = kInside
                        ? Load<__m512i>(sources[y] + tap)
                        : _mm512_mask_loadu_epi8(
                              padding,
                              MaskOf(tap, runs.first, runs.end) & on_image[y],
                              sources[y] + tap);
          if constexpr (kSigned) taps[y] ^= _mm512_set1_epi8(-128);
        }
        QCONV_UNROLL for (int group = 0; group < kGroups; ++group) {
          const int first = group * Words::kElements;
          const Line words =
              Words::Of(taps + first, Min(kSide - first, Words::kElements));
          QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
            sums.vectors[v] =
                Words::Accumulate(sums.vectors[v], words.vectors[v],
                                  weights[group][x].vectors[v]);
          }
        }
      }
      return ToBytes(sums, scales.vectors, range);
    };
    const int64_t last_inside =
        Min(runs.end - (kSide - 1) * channels, runs.output_bytes) -
        Line::kBytes;
    for (int64_t offset = phase; offset < runs.output_bytes;
         offset += runs.period) {
      if (has_all_rows && offset >= runs.first && offset <= last_inside) {
        Store(line_at.template operator()<true>(offset), output + offset);
      } else {
        _mm512_mask_storeu_epi8(output + offset,
                                MaskOf(offset, 0, runs.output_bytes),
                                line_at.template operator()<false>(offset));
      }
    }
  }
}

}  // namespace

template <typename Words>
bool SlideFlat(const InterleaveJob& input, const TileJob& job) {
  constexpr int kGroups = (kSide + Words::kElements - 1) / Words::kElements;
  // Each phase spreads the tables anew, in the time of about five lines.
  constexpr int64_t kLeastLinesOfPhase = 8;
  const int64_t channels = job.channels;
  if (channels > kMaxChannels) return false;
  const int64_t* const offsets = input.column_offsets;
  int64_t first = 0;
  int64_t end = input.columns;
  while (first < end && offsets[first] < 0) ++first;
  while (first < end && offsets[end - 1] < 0) --end;
  const int64_t outputs = input.columns - (kSide - 1);
  const Runs runs = {
      .rows = input.groups / kGroups,
      .output_bytes = outputs * channels,
      .first = first * channels,
      .end = end * channels,
      .start = first < end ? offsets[first] : 0,
      .period = (channels >> __builtin_ctzll(channels)) * Line::kBytes};
  if (runs.output_bytes < 2 * Line::kBytes || end - first < 2 ||
      runs.rows * runs.output_bytes < kLeastLinesOfPhase * runs.period ||
      offsets[first + 1] - offsets[first] != channels ||
      job.output_offsets[1] - job.output_offsets[0] != channels) {
    return false;
  }
  WithScale<Simd>(
      job.epilogue->path, [&]<template <typename> typename Scale>() {
        const auto run = input.input_type == DataType::kInt8
                             ? RunPhase<Words, Scale, true>
                             : RunPhase<Words, Scale, false>;
        for (int phase = 0; phase < runs.period; phase += Line::kBytes)
          run(input, job, runs, phase);
      });
  return true;
}

template bool SlideFlat<ByteWords>(const InterleaveJob&, const TileJob&);
template bool SlideFlat<ShortWords>(const InterleaveJob&, const TileJob&);

}  // namespace qconv::cpu
