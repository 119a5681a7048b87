// What the depthwise kernels of shallow.h share. Their lanes are in the order
// that the unpack instructions leave and the packs undo: quarter q of vector v
// holds bytes 16q + 4v to 16q + 4v + 3 of a line. The tables are put in that
// order once, which saves four shuffles for each line.

#ifndef QCONV_KERNELS_CPU_SHALLOW_DEPTHWISE_WORDS_H_
#define QCONV_KERNELS_CPU_SHALLOW_DEPTHWISE_WORDS_H_

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/shallow/line.h"
#include "kernels/cpu/simd/simd_avx512.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

// Words of a byte of each argument, in that order.
QCONV_INLINE Line Zipped(__m512i a, __m512i b, __m512i c, __m512i d) {
  const __m512i upper[] = {_mm512_unpacklo_epi8(a, b),
                           _mm512_unpackhi_epi8(a, b)};
  const __m512i lower[] = {_mm512_unpacklo_epi8(c, d),
                           _mm512_unpackhi_epi8(c, d)};
  return {{As<Line::U32>(_mm512_unpacklo_epi16(upper[0], lower[0])),
           As<Line::U32>(_mm512_unpackhi_epi16(upper[0], lower[0])),
           As<Line::U32>(_mm512_unpacklo_epi16(upper[1], lower[1])),
           As<Line::U32>(_mm512_unpackhi_epi16(upper[1], lower[1]))}};
}

// Each kind of words has the instruction that multiplies them, and makes a line
// of them from the bytes of `count` rows. Their other elements meet zero
// weights.

struct ByteWords {
  static constexpr int kElements = 4;

  QCONV_INLINE static Line::U32 Accumulate(Line::U32 sum, Line::U32 source,
                                           Line::U32 weights) {
    return AddProducts(sum, source, weights);
  }

  QCONV_INLINE static Line Of(const __m512i* rows, int count) {
    const __m512i a = rows[0];
    const __m512i b = rows[Min(1, count - 1)];
    const __m512i c = count > 2 ? rows[2] : a;
    const __m512i d = count > 2 ? rows[count - 1] : b;
    return Zipped(a, b, c, d);
  }
};

struct ShortWords {
  static constexpr int kElements = 2;

  QCONV_INLINE static Line::U32 Accumulate(Line::U32 sum, Line::U32 source,
                                           Line::U32 weights) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(source), "vm"(weights));
    return sum;
  }

  QCONV_INLINE static Line Of(const __m512i* rows, int count) {
    return Zipped(rows[0], __m512i{}, rows[count - 1], __m512i{});
  }
};

// The scales of a job's block, in the order that `reorder(table)` gives.
template <typename Scale>
class LineScales {
 public:
  template <typename Reorder>
  QCONV_INLINE LineScales(const TileJob& job, Reorder reorder) {
    Epilogue reordered;
    QCONV_UNROLL for (int i = 0; i < Epilogue::kTerms; ++i) {
      terms_.lines[i] = reorder(job.epilogue->terms[i] + job.first_channel);
      reordered.terms[i] = reinterpret_cast<const uint32_t*>(&terms_.lines[i]);
    }
    QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
      vectors[v] = Scale::Of(reordered, v * Avx512Simd::kLanes);
    }
  }
  // A Scale may point into the terms.
  LineScales(const LineScales&) = delete;

  Scale vectors[Line::kVectors];

 private:
  struct {
    Line lines[Epilogue::kTerms];
    // MultiplyHighRounded reads one entry more.
    int32_t slack = 0;
  } terms_;
};

// Microkernel::slide for 3x3 taps, a stride of 1 and few channels. Returns
// false, having done nothing, for a job that it does not suit.
template <typename Words>
bool SlideFlat(const InterleaveJob& input, const TileJob& job);

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SHALLOW_DEPTHWISE_WORDS_H_
