// Winograd's F(2x2, 3x3) and F(4x4, 3x3), exactly, in 16-bit elements. A square
// of 2x2 outputs takes 16 products in place of 36, and one of 4x4 takes 36 in
// place of 144.
//
//   factor * outputs = A [(G weights G') * (B inputs B')] A'
//
// InputLine is B, OutputLine is A, and pack_winograd.cc has G, which is scaled
// to keep it whole. Sums wrap, so they give the outputs times 4, or times 576,
// modulo 2^32. 576 is 64 * 9, and 9 has an inverse there. The packing checks
// that the outputs fit the 30 or 26 bits that this leaves.

#ifndef QCONV_KERNELS_CPU_CONV_WINOGRAD_H_
#define QCONV_KERNELS_CPU_CONV_WINOGRAD_H_

#include <cstdint>

#include "kernels/cpu/conv/epilogue.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/product_tile.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/conv/tile_dispatch.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

// `Product` multiplies 16-bit elements, and its Simd has WidenBytes.
template <typename Product, int kOutputs>
struct Winograd {
  using Simd = Product::Simd;
  using U32 = Simd::U32;
  using Shorts = Vector<int16_t, 2 * Simd::kLanes>;

  // With 2x2 outputs, more would take the products out of the nearest caches.
  static constexpr int kMaxVectors = kOutputs == 2 ? 2 : Product::kMaxVectors;
  static constexpr int kSide = kOutputs + 2;
  // Inputs about zero halve the largest sum.
  static constexpr bool kSignedSource = kOutputs == 4;

  // Microkernel::transform.
  static void Transform(const uint8_t* const* pixels, DataType input_type,
                        int64_t channels, int64_t term_step, uint8_t* terms) {
    constexpr int kChannels = 2 * Simd::kLanes;
    const auto flip = Splat<Shorts>(int16_t{SignFlip(input_type)});
    for (int64_t next = 0; next < channels; next += kChannels) {
      const int64_t first = Min(next, channels - kChannels);
      Shorts columns[kSide][kSide];
      QCONV_UNROLL for (int y = 0; y < kSide; ++y) {
        Shorts row[kSide];
        QCONV_UNROLL for (int x = 0; x < kSide; ++x) {
          row[x] = As<Shorts>(Simd::WidenBytes(pixels[y * kSide + x] + first)) ^
                   flip;
        }
        InputLine(row);
        QCONV_UNROLL for (int x = 0; x < kSide; ++x) columns[x][y] = row[x];
      }
      uint8_t* to = terms + 2 * first;
      QCONV_UNROLL for (int x = 0; x < kSide; ++x) {
        InputLine(columns[x]);
        // Of B's rows only this one has a sum, which is -6.
        if (kSignedSource && x == 1) columns[1][1] -= 36 * 128;
        QCONV_UNROLL for (const Shorts& term : columns[x]) {
          Store(term, to);
          to += term_step;
        }
      }
    }
  }

  // Microkernel::multiply.
  static void Multiply(const TileJob& job) {
    // As ProductTile::kPace. Under three tiles then bring a term's weights.
    constexpr int kStreamPace = kMaxVectors * Simd::kLanes * 3 / 8;
    if (job.streams_weights) {
      MultiplyTerms<kStreamPace>(job);
    } else {
      MultiplyTerms<Products::kPace>(job);
    }
    Finish<kMaxVectors>(job);
  }

 private:
  using Products = ProductTile<Product, false>;

  // For RunJob: one of the terms, at squares [first, end).
  template <int kPace>
  struct TermTile {
    using Simd = Product::Simd;
    static constexpr int kMaxVectors = Winograd::kMaxVectors;
    static constexpr int MaxPixels(int vectors) {
      return Product::MaxPixels(vectors);
    }

    template <int kPixels, int kVectors>
    [[gnu::noinline]] static void Run(const TileJob& job, int64_t first,
                                      int64_t end) {
      for (; first < end; first += kPixels) {
        U32 sums[kPixels][kVectors];
        const uint8_t* sources[kPixels];
        QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
          sources[p] = job.source + job.source_offsets[first + p];
          QCONV_UNROLL for (U32& sum : sums[p]) sum = U32{};
        }
        uint8_t* const output = job.output + first * kVectors * Simd::kBytes;
        if (job.upcoming != nullptr && job.upcoming->next < job.upcoming->end) {
          Products::template AddRun<kPace>(job, sources, 0, job.weights, sums);
        } else {
          Products::template AddRun<0>(job, sources, 0, job.weights, sums);
        }
        QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
          QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
            Store(sums[p][v], output + (p * kVectors + v) * Simd::kBytes);
          }
        }
      }
    }
  };

  template <int kPace>
  static void MultiplyTerms(const TileJob& job) {
    const SquareRange all = {0, job.pixels / (kOutputs * kOutputs)};
    const int64_t square_bytes =
        int64_t{(job.channels + Simd::kLanes - 1) / Simd::kLanes} *
        Simd::kBytes;
    TileJob term = job;
    Upcoming next_terms = {job.weights};
    if (job.streams_weights) term.upcoming = &next_terms;
    uint8_t* products = job.products;
    for (int x = 0; x < kSide; ++x) {
      for (int y = 0; y < kSide; ++y) {
        // Only the last output of a line has a part of its last term.
        const SquareRange across = x == kSide - 1 ? job.wide_squares : all;
        const SquareRange down = y == kSide - 1 ? job.tall_squares : all;
        const int first = Max(across.first, down.first);
        term.pixels = Min(across.end, down.end) - first;
        term.source_offsets = job.source_offsets + first;
        term.output = products + first * square_bytes;
        const uint8_t* const next = term.weights + job.weight_column_step;
        next_terms = {Max(next_terms.next, next),
                      next + 3 * job.weight_column_step};
        if (term.pixels > 0) RunJob<TermTile<kPace>>(term);
        term.source += job.source_column_step;
        term.weights = next;
        products += job.product_step;
      }
    }
  }

  QCONV_INLINE static void InputLine(Shorts (&line)[4]) {
    const auto [a, b, c, d] = line;
    line[0] = a - c;
    line[1] = b + c;
    line[2] = c - b;
    line[3] = b - d;
  }

  QCONV_INLINE static void InputLine(Shorts (&line)[6]) {
    const auto [a, b, c, d, e, f] = line;
    const Shorts even = e - (c << 2);
    const Shorts odd = d - (b << 2);
    const Shorts near_even = e - c;
    const Shorts near_odd = (d - b) << 1;
    line[0] = ((a - c) << 2) + near_even;
    line[1] = even + odd;
    line[2] = even - odd;
    line[3] = near_even + near_odd;
    line[4] = near_even - near_odd;
    line[5] = f - d - near_odd - near_odd;
  }

  // These leave the outputs at the front.
  QCONV_INLINE static void OutputLine(U32 (&line)[4]) {
    const auto [a, b, c, d] = line;
    line[0] = a + b + c;
    line[1] = b - c - d;
  }

  QCONV_INLINE static void OutputLine(U32 (&line)[6]) {
    const auto [a, b, c, d, e, f] = line;
    line[0] = a + (b + c) + (d + e);
    line[1] = (b - c) + ((d - e) << 1);
    line[2] = (b + c) + ((d + e) << 2);
    line[3] = (b - c) + ((d - e) << 3) + (f << 2);
  }

  QCONV_INLINE static U32 WithoutFactor(U32 sum) {
    constexpr uint32_t kInverseOf9 = 0x38E38E39;
    using I32 = Simd::I32;
    if (kOutputs == 2) return As<U32>(As<I32>(sum) >> 2);
    return As<U32>(As<I32>(sum * kInverseOf9) >> 6);
  }

  template <int kVectors>
  static void Finish(const TileJob& job) {
    if constexpr (kVectors > 1) {
      if (job.channels <= (kVectors - 1) * Simd::kLanes)
        return Finish<kVectors - 1>(job);
    }
    const int64_t product_step = job.product_step;
    const uint8_t* products = job.products;
    for (int64_t first = 0; first < job.pixels; first += kOutputs * kOutputs) {
      U32 rows[kOutputs][kVectors][kSide];
      for (int v = 0; v < kVectors; ++v) {
        const uint8_t* from = products + v * Simd::kBytes;
        QCONV_UNROLL for (int x = 0; x < kSide; ++x) {
          U32 column[kSide];
          QCONV_UNROLL for (U32& product : column) {
            product = Load<U32>(from);
            from += product_step;
          }
          OutputLine(column);
          QCONV_UNROLL for (int y = 0; y < kOutputs; ++y) rows[y][v][x] =
              column[y];
        }
      }
      products += kVectors * Simd::kBytes;
      for (int y = 0; y < kOutputs; ++y) {
        U32 sums[kOutputs][kVectors];
        QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
          U32 row[kSide];
          QCONV_UNROLL for (int x = 0; x < kSide; ++x) {
            row[x] = rows[kOutputs - 1 - y][v][x];
          }
          OutputLine(row);
          QCONV_UNROLL for (int x = 0; x < kOutputs; ++x) {
            sums[kOutputs - 1 - x][v] =
                WithoutFactor(row[x]) +
                Load<U32>(job.initial + v * Simd::kLanes);
          }
        }
        FinishTile<Simd, SumKind::kInteger>(job, first + y * kOutputs, sums);
      }
    }
  }
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_WINOGRAD_H_
