// 3x3 depthwise layers, as in sliding_depthwise.h, but in the order of lanes
// that the unpack instructions leave and the packs undo: quarter q of vector v
// holds channels 16q + 4v to 16q + 4v + 3. The tables are put in that order
// once for each job, which saves four shuffles for each line. A block of at
// most 32 channels does two rows at once, one in each half of the vectors.

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/conv/epilogue.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/shallow/line.h"
#include "kernels/cpu/shallow/shallow.h"

namespace qconv::cpu {
namespace {

using Simd = Avx512Simd;
constexpr int kTaps = 3;
// Of InterleaveJob::row_offsets, for each output row.
constexpr int kListedRows = 4;

// From `count` vectors of 32-bit entries, one for each channel.
template <bool kPaired>
QCONV_INLINE Line Reordered(const void* table, int count) {
  const auto vector = [&](int q) {
    return Load<__m512i>(static_cast<const uint8_t*>(table) +
                         Min(kPaired ? q % 2 : q, count - 1) * Simd::kBytes);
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

QCONV_INLINE Line Add(Line sums, const Line& words, const Line& weights) {
  QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
    sums.vectors[v] =
        AddProducts(sums.vectors[v], words.vectors[v], weights.vectors[v]);
  }
  return sums;
}

// The taps of one output row, or of two.
template <bool kPaired, bool kSigned>
class Rows {
 public:
  QCONV_INLINE Rows(const InterleaveJob& input, int64_t row, int64_t other_row)
      : first_(input, row * kListedRows),
        second_(input, other_row * kListedRows),
        mask_(Simd::FirstMask(input.channels)) {}

  QCONV_INLINE Line Read(int64_t column_offset) const {
    const uint8_t* first[kTaps];
    const uint8_t* second[kTaps];
    first_.At(column_offset, first);
    if constexpr (kPaired) second_.At(column_offset, second);
    __m512i taps[kTaps];
    QCONV_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
      if constexpr (kPaired) {
        taps[tap] = _mm512_inserti64x4(
            _mm512_castsi256_si512(_mm256_maskz_loadu_epi8(mask_, first[tap])),
            _mm256_maskz_loadu_epi8(mask_, second[tap]), 1);
      } else {
        taps[tap] = _mm512_maskz_loadu_epi8(mask_, first[tap]);
      }
      if constexpr (kSigned) taps[tap] ^= _mm512_set1_epi8(-128);
    }
    const __m512i upper[] = {_mm512_unpacklo_epi8(taps[0], taps[1]),
                             _mm512_unpackhi_epi8(taps[0], taps[1])};
    // The fourth byte of a word meets a zero weight.
    const __m512i lower[] = {_mm512_unpacklo_epi8(taps[2], taps[2]),
                             _mm512_unpackhi_epi8(taps[2], taps[2])};
    return {{As<Line::U32>(_mm512_unpacklo_epi16(upper[0], lower[0])),
             As<Line::U32>(_mm512_unpackhi_epi16(upper[0], lower[0])),
             As<Line::U32>(_mm512_unpacklo_epi16(upper[1], lower[1])),
             As<Line::U32>(_mm512_unpackhi_epi16(upper[1], lower[1]))}};
  }

  QCONV_INLINE void Write(__m512i bytes, uint8_t* first,
                          uint8_t* second) const {
    if constexpr (kPaired) {
      _mm256_mask_storeu_epi8(first, mask_, _mm512_castsi512_si256(bytes));
      _mm256_mask_storeu_epi8(second, mask_,
                              _mm512_extracti64x4_epi64(bytes, 1));
    } else {
      _mm512_mask_storeu_epi8(first, mask_, bytes);
    }
  }

 private:
  const TapRows<kTaps> first_;
  const TapRows<kTaps> second_;
  const uint64_t mask_;
};

// The epilogue's tables for one block, reordered.
struct Tables {
  Line scales;
  Line right_shifts;
  Line multipliers;
  // MultiplyHighRounded reads one entry more.
  int32_t slack = 0;
};

template <template <typename> typename Scale, bool kPaired>
QCONV_INLINE void ReorderScales(const TileJob& job, int vectors, Tables& tables,
                                Scale<Simd> (&scales)[Line::kVectors]) {
  const Epilogue& original = *job.epilogue;
  const int channel = job.first_channel;
  tables.scales = Reordered<kPaired>(original.scales + channel, vectors);
  tables.right_shifts =
      Reordered<kPaired>(original.right_shifts + channel, vectors);
  tables.multipliers =
      Reordered<kPaired>(original.multipliers + channel, vectors);
  Epilogue reordered;
  reordered.scales = reinterpret_cast<const float*>(&tables.scales);
  reordered.right_shifts =
      reinterpret_cast<const int32_t*>(&tables.right_shifts);
  reordered.multipliers = reinterpret_cast<const int32_t*>(&tables.multipliers);
  QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
    scales[v] = Scale<Simd>::Of(reordered, v * Simd::kLanes);
  }
}

template <template <typename> typename Scale, int kStride, bool kPaired,
          bool kSigned>
[[gnu::noinline]] void Run(const InterleaveJob& shared_input,
                           const TileJob& job) {
  const InterleaveJob input = shared_input;  // Stores could alias the original.
  const int vectors = (job.channels + Simd::kLanes - 1) / Simd::kLanes;
  Tables tables;
  Scale<Simd> scales[Line::kVectors];
  ReorderScales<Scale, kPaired>(job, vectors, tables, scales);
  const Line initial = Reordered<kPaired>(job.initial, vectors);
  Line weights[kTaps];
  QCONV_UNROLL for (int x = 0; x < kTaps; ++x) {
    weights[x] =
        Reordered<kPaired>(job.weights + x * vectors * Simd::kBytes, vectors);
  }
  const ByteRange range = ByteRangeOf(job.epilogue->range);
  const int64_t width = job.pixels / input.groups;
  const int64_t pixel_bytes =
      width > 1 ? job.output_offsets[1] - job.output_offsets[0] : 0;

  for (int64_t row = 0; row < input.groups; row += kPaired ? 2 : 1) {
    const int64_t other_row = kPaired ? Min(row + 1, input.groups - 1) : row;
    const Rows<kPaired, kSigned> rows(input, row, other_row);
    uint8_t* output = job.output + job.output_offsets[row * width];
    const int64_t other_output =
        job.output_offsets[other_row * width] - job.output_offsets[row * width];
    const int64_t* next = input.column_offsets;
    const int64_t* const end = next + input.columns;
    // The output that the next column completes, and the one after it.
    Line current = Add(initial, rows.Read(*next++), weights[0]);
    Line following;
    if constexpr (kStride == 1) {
      const Line column = rows.Read(*next++);
      current = Add(current, column, weights[1]);
      following = Add(initial, column, weights[0]);
    }
    do {
      if constexpr (kStride == 2)
        current = Add(current, rows.Read(*next++), weights[1]);
      const Line column = rows.Read(*next++);
      rows.Write(ToBytes(Add(current, column, weights[2]), scales, range),
                 output, output + other_output);
      output += pixel_bytes;
      if constexpr (kStride == 1) current = Add(following, column, weights[1]);
      (kStride == 1 ? following : current) = Add(initial, column, weights[0]);
    } while (next != end);
  }
}

template <template <typename> typename Scale, int kStride>
void Run(const InterleaveJob& input, const TileJob& job) {
  constexpr void (*kRuns[2][2])(const InterleaveJob&, const TileJob&) = {
      {Run<Scale, kStride, false, false>, Run<Scale, kStride, false, true>},
      {Run<Scale, kStride, true, false>, Run<Scale, kStride, true, true>}};
  kRuns[job.channels <= Line::kBytes / 2][input.input_type == DataType::kInt8](
      input, job);
}

}  // namespace

void SlideLines(const InterleaveJob& input, int stride, const TileJob& job) {
  constexpr void (*kRuns[2][2])(const InterleaveJob&, const TileJob&) = {
      {Run<FloatScale, 1>, Run<FloatScale, 2>},
      {Run<FixedPoint, 1>, Run<FixedPoint, 2>}};
  kRuns[job.epilogue->path == Epilogue::Path::kFixedPoint][stride - 1](input,
                                                                       job);
}

}  // namespace qconv::cpu
