// Depthwise layers, as in sliding_depthwise.h, but in the order of lanes of
// depthwise_words.h. A block of at most 32 or 16 channels does two or four rows
// at once, side by side.

#include <immintrin.h>

#include <cstdint>
#include <utility>

#include "kernels/cpu/conv/epilogue.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/shallow/depthwise_words.h"
#include "kernels/cpu/shallow/line.h"
#include "kernels/cpu/shallow/shallow.h"

namespace qconv::cpu {
namespace {

using Simd = Avx512Simd;

// From `count` vectors of 32-bit entries, one for each channel.
template <int kRows>
QCONV_INLINE Line Reordered(const void* table, int count) {
  const auto vector = [&](int q) {
    return Load<__m512i>(static_cast<const uint8_t*>(table) +
                         Min(q % (4 / kRows), count - 1) * Simd::kBytes);
  };
  const __m512i low[] = {_mm512_shuffle_i32x4(vector(0), vector(1), 0x44),
                         _mm512_shuffle_i32x4(vector(2), vector(3), 0x44)};
  const __m512i high[] = {_mm512_shuffle_i32x4(vector(0), vector(1), 0xEE),
                          _mm512_shuffle_i32x4(vector(2), vector(3), 0xEE)};
  return {{As<Line::U32>(_mm512_shuffle_i32x4(low[0], low[1], 0x88)),
           As<Line::U32>(_mm512_shuffle_i32x4(low[0], low[1], 0xDD)),
           As<Line::U32>(_mm512_shuffle_i32x4(high[0], high[1], 0x88)),
           As<Line::U32>(_mm512_shuffle_i32x4(high[0], high[1], 0xDD))}};
}

// The taps and the outputs of kRows rows.
template <int kSide, int kRows>
class Rows {
 public:
  // From `row` on; past the last, that repeats. The input's `groups` count
  // rows, and it has `listed` row offsets for each.
  template <int... kIndex>
  QCONV_INLINE Rows(const InterleaveJob& input, const TileJob& job, int listed,
                    int64_t row, std::integer_sequence<int, kIndex...>)
      : height_(input.groups),
        taps_{{input, Min(row + kIndex, height_ - 1) * listed}...},
        outputs_{job.output +
                 job.output_offsets[Min(row + kIndex, height_ - 1) *
                                    (job.pixels / height_)]...},
        mask_(Simd::FirstMask(input.channels)),
        is_signed_(input.input_type == DataType::kInt8) {}

  QCONV_INLINE void Read(int64_t column_offset, __m512i (&taps)[kSide]) const {
    const uint8_t* sources[kRows][kSide];
    QCONV_UNROLL for (int row = 0; row < kRows; ++row) taps_[row].At(
        column_offset, sources[row]);
    QCONV_UNROLL for (int tap = 0; tap < kSide; ++tap) {
      if constexpr (kRows == 1) {
        taps[tap] = _mm512_maskz_loadu_epi8(mask_, sources[0][tap]);
      } else {
        const auto half = [&](int row) QCONV_INLINE_LAMBDA {
          if constexpr (kRows == 2)
            return _mm256_maskz_loadu_epi8(mask_, sources[row][tap]);
          else
            return _mm256_set_m128i(
                _mm_maskz_loadu_epi8(mask_, sources[row + 1][tap]),
                _mm_maskz_loadu_epi8(mask_, sources[row][tap]));
        };
        taps[tap] = _mm512_inserti64x4(_mm512_castsi256_si512(half(0)),
                                       half(kRows / 2), 1);
      }
    }
    if (!is_signed_) [[likely]]
      return;
    QCONV_UNROLL for (__m512i& tap : taps) tap ^= _mm512_set1_epi8(-128);
  }

  QCONV_INLINE void Write(__m512i bytes, int64_t offset) const {
    if constexpr (kRows == 1) {
      _mm512_mask_storeu_epi8(outputs_[0] + offset, mask_, bytes);
    } else if constexpr (kRows == 2) {
      _mm256_mask_storeu_epi8(outputs_[0] + offset, mask_,
                              _mm512_castsi512_si256(bytes));
      _mm256_mask_storeu_epi8(outputs_[1] + offset, mask_,
                              _mm512_extracti64x4_epi64(bytes, 1));
    } else {
      const __m128i parts[] = {_mm512_castsi512_si128(bytes),
                               _mm512_extracti32x4_epi32(bytes, 1),
                               _mm512_extracti32x4_epi32(bytes, 2),
                               _mm512_extracti32x4_epi32(bytes, 3)};
      QCONV_UNROLL for (int row = 0; row < kRows; ++row)
          _mm_mask_storeu_epi8(outputs_[row] + offset, mask_, parts[row]);
    }
  }

 private:
  const int64_t height_;
  const TapRows<kSide> taps_[kRows];
  uint8_t* const outputs_[kRows];
  const uint64_t mask_;
  const bool is_signed_;
};

template <typename Words, template <typename> typename Scale, int kSide,
          int kStride, int kRows>
class Window {
  // A column of taps takes so many words.
  static constexpr int kGroups =
      (kSide + Words::kElements - 1) / Words::kElements;
  // The outputs that a column can belong to.
  static constexpr int kOpen = (kSide + kStride - 1) / kStride;
  using Sums = Line[kOpen];

 public:
  [[gnu::noinline]] static void Run(const InterleaveJob& shared_input,
                                    const TileJob& job) {
    // Stores could alias the original.
    InterleaveJob input = shared_input;
    input.groups /= kGroups;
    const int vectors = (job.channels + Simd::kLanes - 1) / Simd::kLanes;
    const Window window(job, vectors);
    const LineScales<Scale<Simd>> scales(
        job, [=](const void* table) QCONV_INLINE_LAMBDA {
          return Reordered<kRows>(table, vectors);
        });
    const ByteRange range = ByteRangeOf(job.epilogue->range);
    const int64_t pixel_bytes =
        job.pixels > input.groups
            ? job.output_offsets[1] - job.output_offsets[0]
            : 0;

    for (int64_t row = 0; row < input.groups; row += kRows) {
      const Rows<kSide, kRows> rows(input, job, kGroups * Words::kElements, row,
                                    std::make_integer_sequence<int, kRows>());
      int64_t output = 0;
      const int64_t* next = input.column_offsets;
      const int64_t* const end = next + input.columns;
      Sums sums = {};
      QCONV_UNROLL for (int x = 0; x < kSide - kStride; ++x)
          window.AddColumn(rows, *next++, x, sums);
      do {
        QCONV_UNROLL for (int x = kSide - kStride; x < kSide; ++x)
            window.AddColumn(rows, *next++, x, sums);
        rows.Write(ToBytes(sums[0], scales.vectors, range), output);
        output += pixel_bytes;
        QCONV_UNROLL for (int i = 1; i < kOpen; ++i) sums[i - 1] = sums[i];
      } while (next != end);
    }
  }

 private:
  QCONV_INLINE Window(const TileJob& job, int vectors)
      : initial_(Reordered<kRows>(job.initial, vectors)) {
    QCONV_UNROLL for (int i = 0; i < kGroups * kSide; ++i) {
      weights_[i / kSide][i % kSide] =
          Reordered<kRows>(job.weights + i * vectors * Simd::kBytes, vectors);
    }
  }

  // Adds the column that is tap `x` of the first of `sums` to each that it
  // belongs to.
  QCONV_INLINE void AddColumn(const Rows<kSide, kRows>& rows, int64_t offset,
                              int x, Sums& sums) const {
    __m512i taps[kSide];
    rows.Read(offset, taps);
    if (x % kStride == 0) sums[x / kStride] = initial_;
    QCONV_UNROLL for (int group = 0; group < kGroups; ++group) {
      const int first = group * Words::kElements;
      const Line words =
          Words::Of(taps + first, Min(kSide - first, Words::kElements));
      QCONV_UNROLL for (int i = 0; i <= x / kStride; ++i) {
        QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
          sums[i].vectors[v] =
              Words::Accumulate(sums[i].vectors[v], words.vectors[v],
                                weights_[group][x - i * kStride].vectors[v]);
        }
      }
    }
  }

  const Line initial_;
  Line weights_[kGroups][kSide];
};

// Larger windows would run out of registers for the addresses of more rows.
template <typename Words, template <typename> typename Scale, int kSide,
          int kStride, int kRows = kSide == 3 ? 4 : 2>
void SlideAt(const InterleaveJob& input, const TileJob& job) {
  if constexpr (kRows > 1) {
    if (job.channels * kRows > Line::kBytes || input.groups < kRows)
      return SlideAt<Words, Scale, kSide, kStride, kRows / 2>(input, job);
  }
  Window<Words, Scale, kSide, kStride, kRows>::Run(input, job);
}

template <typename Words, int kSide>
void Slide(const InterleaveJob& input, int stride, const TileJob& job) {
  if constexpr (kSide > 3) {
    if (job.words < kSide) return Slide<Words, kSide - 2>(input, stride, job);
  } else {
    if (stride == 1 && SlideFlat<Words>(input, job)) return;
  }
  WithScale<Simd>(job.epilogue->path,
                  [&]<template <typename> typename Scale>() {
                    if (stride == 1)
                      return SlideAt<Words, Scale, kSide, 1>(input, job);
                    SlideAt<Words, Scale, kSide, 2>(input, job);
                  });
}

}  // namespace

void SlideByteLines(const InterleaveJob& input, int stride,
                    const TileJob& job) {
  Slide<ByteWords, 7>(input, stride, job);
}

void SlideShortLines(const InterleaveJob& input, int stride,
                     const TileJob& job) {
  Slide<ShortWords, 5>(input, stride, job);
}

}  // namespace qconv::cpu
