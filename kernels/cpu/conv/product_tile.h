// The multiply-accumulate loop of every dense and depthwise kernel.
//
//                        weights[0] ... weights[kVectors - 1]
//   source of pixel 0    sums[0][0] ... sums[0][kVectors - 1]
//   ...
//   source of pixel p    sums[p][0] ... sums[p][kVectors - 1]
//
// `Product` supplies the instruction: Accumulate(sum, source, weights) adds to
// each lane the products of the elements of its two words. Integer sums wrap.
// A masked product takes a vector of masks as well. AccumulatePair, if there is
// one, does so for two vectors of weights and one source.

#ifndef QCONV_KERNELS_CPU_CONV_PRODUCT_TILE_H_
#define QCONV_KERNELS_CPU_CONV_PRODUCT_TILE_H_

#include <cstdint>

#include "kernels/cpu/conv/epilogue.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/tile_dispatch.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

// The base of a Product, with the usual tile of its instruction set.
template <typename SimdClass, SumKind kKind, int kElements>
struct ProductOf {
  using Simd = SimdClass;
  using U32 = Simd::U32;
  static constexpr SumKind kSumKind = kKind;
  static constexpr int kElementsPerWord = kElements;
  static constexpr bool kMasked = false;
  static constexpr int kMaxVectors = Simd::kMaxVectors;
  static constexpr int MaxPixels(int vectors) {
    return Simd::MaxPixels(vectors);
  }
};

template <typename Product, bool kDepthwise>
struct ProductTile {
  using Simd = Product::Simd;
  using U32 = Simd::U32;

  static constexpr int kMaxVectors = Product::kMaxVectors;
  static constexpr int MaxPixels(int vectors) {
    return Product::MaxPixels(vectors);
  }

  // Other weights are few, or slow to multiply.
  static constexpr bool kPrefetches =
      !kDepthwise && Product::kSumKind != SumKind::kMismatches;
  // The bytes that are prefetched for each byte of a run. Eight tiles then
  // bring a whole block's weights, about as fast as one core can.
  static constexpr int kPace = Simd::kLanes >= 16 ? 8 : 2;

  template <int kPixels, int kVectors>
  [[gnu::noinline]] static void Run(const TileJob& job, int64_t first,
                                    int64_t end) {
    for (; first < end; first += kPixels) {
      U32 sums[kPixels][kVectors];
      Start(job, first, sums);
      const uint8_t* sources[kPixels];
      QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
        sources[p] = job.source + job.source_offsets[first + p];
      }
      // A tile of a pixel or two is too quick for the memory to keep pace.
      AddRuns<(kPrefetches && kPixels > 2 ? kPace : 0)>(job, sources, sums);
      FinishTile<Simd, Product::kSumKind>(job, first, sums);
    }
  }

  template <int kPixels, int kVectors>
  QCONV_INLINE static void Start(const TileJob& job, int64_t first,
                                 U32 (&sums)[kPixels][kVectors]) {
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      const U32 initial = Product::kSumKind == SumKind::kMismatches
                              ? U32{}
                              : Load<U32>(job.initial + v * Simd::kLanes);
      QCONV_UNROLL for (int p = 0; p < kPixels; ++p) sums[p][v] = initial;
    }
    if (kDepthwise || Product::kElementsPerWord != 4) return;
    if (job.pixel_sums == nullptr) return;
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      const auto factors = Load<U32>(job.pixel_sum_factors + v * Simd::kLanes);
      QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
        sums[p][v] += factors * job.pixel_sums[first + p];
      }
    }
  }

  // It prefetches from the job's `upcoming` at the pace kAhead, while there is
  // any.
  template <int kAhead = kPace, int kPixels, int kVectors>
  QCONV_INLINE static void AddRuns(const TileJob& job,
                                   const uint8_t* const (&sources)[kPixels],
                                   U32 (&sums)[kPixels][kVectors]) {
    if constexpr (kAhead > 0) {
      if (job.upcoming == nullptr || job.upcoming->next >= job.upcoming->end)
        return AddRuns<0>(job, sources, sums);
    }
    for (int row = 0; row < job.rows; ++row) {
      int column = 0;
      do {
        AddRun<kAhead>(
            job, sources,
            row * job.source_row_step + column * job.source_column_step,
            job.weights + row * job.weight_row_step +
                column * job.weight_column_step,
            sums);
      } while (!kDepthwise && ++column < job.columns);
    }
  }

  template <int kAhead, int kPixels, int kVectors>
  QCONV_INLINE static void AddRun(const TileJob& job,
                                  const uint8_t* const (&sources)[kPixels],
                                  int64_t offset, const uint8_t* run_weights,
                                  U32 (&sums)[kPixels][kVectors]) {
    const int64_t step = kDepthwise ? job.source_word_step : kWordBytes;
    const int64_t end = offset + job.words * step;
    const uint8_t* ahead = nullptr;
    if constexpr (kAhead > 0) {
      ahead = job.upcoming->next - offset * kAhead;
      job.upcoming->next = ahead + end * kAhead;
    }
    do {
      // Keeps one index for all pixels, where the compiler would step each.
      asm("" : "+r"(offset));
      QCONV_UNROLL for (int line = 0; line < kAhead * kWordBytes; line += 64) {
        PrefetchToLevel2(ahead + offset * kAhead + line);
      }
      U32 weights[Product::kMasked ? 2 * kVectors : kVectors];
      QCONV_UNROLL for (U32& vector : weights) {
        vector = Load<U32>(run_weights);
        run_weights += sizeof(U32);
      }
      QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
        const uint8_t* const word = sources[p] + offset;
        if constexpr (!kDepthwise && requires {
                        Product::AccumulatePair(sums[p], U32{}, weights);
                      }) {
          Product::AccumulatePair(sums[p], Splat<U32>(Load<uint32_t>(word)),
                                  weights);
          continue;
        }
        QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
          const U32 source = kDepthwise ? Load<U32>(word + v * Simd::kBytes)
                                        : Splat<U32>(Load<uint32_t>(word));
          if constexpr (Product::kMasked) {
            sums[p][v] = Product::Accumulate(sums[p][v], source, weights[v],
                                             weights[kVectors + v]);
          } else {
            sums[p][v] = Product::Accumulate(sums[p][v], source, weights[v]);
          }
        }
      }
      offset += step;
    } while (offset != end);
  }
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_PRODUCT_TILE_H_
