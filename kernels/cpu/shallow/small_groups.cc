// Groups of 4, 8 or 16 channels. A line of inputs is loaded whole, and a word
// is broadcast only within its group, so no product is wasted on a zero weight.
// Lane l of vector v sums channel 4l + v, until the end.

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/conv/epilogue.h"
#include "kernels/cpu/shallow/line.h"
#include "kernels/cpu/shallow/shallow.h"

namespace qconv::cpu {
namespace {

using Simd = Avx512Simd;
using I32 = Simd::I32;
using U32 = Simd::U32;
constexpr int kPixels = 4;
constexpr I32 kLanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// Alternates runs of `kRun` lanes from one half of `a` and of `b`.
template <int kRun>
QCONV_INLINE U32 Zip(U32 a, U32 b, int half) {
  const I32 lanes = kLanes / (2 * kRun) * kRun + kLanes % kRun +
                    kLanes / kRun % 2 * Simd::kLanes + half * Simd::kLanes / 2;
  return As<U32>(_mm512_permutex2var_epi32(As<__m512i>(a), As<__m512i>(lanes),
                                           As<__m512i>(b)));
}

QCONV_INLINE void PutInOrder(const uint32_t* initial,
                             U32 (&sums)[Line::kVectors]) {
  const U32 pairs[2][2] = {
      {Zip<1>(sums[0], sums[1], 0), Zip<1>(sums[2], sums[3], 0)},
      {Zip<1>(sums[0], sums[1], 1), Zip<1>(sums[2], sums[3], 1)}};
  QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
    sums[v] = Zip<2>(pairs[v / 2][0], pairs[v / 2][1], v % 2) +
              Load<U32>(initial + v * Simd::kLanes);
  }
}

template <int kWords, int kCount>
QCONV_INLINE void AddTap(__mmask16 mask,
                         const uint8_t* const (&sources)[kCount],
                         int64_t offset, const uint8_t* weights,
                         U32 (&sums)[kCount][Line::kVectors]) {
  __m512 lines[kCount];
  QCONV_UNROLL for (int p = 0; p < kCount; ++p) {
    lines[p] = _mm512_maskz_loadu_ps(mask, sources[p] + offset);
  }
  QCONV_UNROLL for (int word = 0; word < kWords; ++word) {
    const auto lanes = As<__m512i>((kLanes & -kWords) + word);
    U32 factors[Line::kVectors];
    QCONV_UNROLL for (U32& vector : factors) {
      vector = Load<U32>(weights);
      weights += sizeof(U32);
      asm("" : "+v"(vector));
    }
    QCONV_UNROLL for (int p = 0; p < kCount; ++p) {
      const auto source = As<U32>(
          kWords == 1 ? lines[p] : _mm512_permutevar_ps(lines[p], lanes));
      QCONV_UNROLL for (int v = 0; v < Line::kVectors; ++v) {
        sums[p][v] = AddProducts(sums[p][v], source, factors[v]);
      }
    }
  }
}

template <int kWords, int kCount>
[[gnu::noinline]] void Run(const TileJob& job, int first, int end) {
  const auto mask =
      static_cast<__mmask16>(Simd::FirstMask(job.channels / kWordBytes));
  for (; first < end; first += kCount) {
    U32 sums[kCount][Line::kVectors] = {};
    const uint8_t* sources[kCount];
    QCONV_UNROLL for (int p = 0; p < kCount; ++p) {
      sources[p] = job.source + job.source_offsets[first + p];
    }
    for (int row = 0; row < job.rows; ++row) {
      for (int column = 0; column < job.columns; ++column) {
        AddTap<kWords>(
            mask, sources,
            row * job.source_row_step + column * job.source_column_step,
            job.weights + row * job.weight_row_step +
                column * job.weight_column_step,
            sums);
      }
    }
    QCONV_UNROLL for (auto& pixel : sums) PutInOrder(job.initial, pixel);
    FinishTile<Simd, SumKind::kInteger>(job, first, sums);
  }
}

template <int kWords>
void Multiply(const TileJob& job) {
  const int whole = job.pixels / kPixels * kPixels;
  Run<kWords, kPixels>(job, 0, whole);
  Run<kWords, 1>(job, whole, job.pixels);
}

}  // namespace

void MultiplySmallGroups(const TileJob& job) {
  if (job.words == 1) return Multiply<1>(job);
  if (job.words == 2) return Multiply<2>(job);
  Multiply<4>(job);
}

}  // namespace qconv::cpu
