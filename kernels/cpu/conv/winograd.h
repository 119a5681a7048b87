// Winograd's F(2x2, 3x3) in integers, for kernels that widen bytes to 16 bits
// anyway: a square of 2x2 outputs takes 16 products in place of 36.
//
//   4 * outputs = A [(G weights G') * (B inputs B')] A'
//
//       2  0  0        1  0 -1  0
//   G = 1  1  1    B = 0  1  1  0    A = 1  1  1  0
//       1 -1  1        0 -1  1  0        0  1 -1 -1
//       0  0  2        0  1  0 -1
//
// G is doubled to keep it whole. Both factors fit 16 bits, and the packing
// checks that four times a sum fits 32, so the result is exact.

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

// `Product` multiplies 16-bit elements, and has Widen(bytes) to load a vector
// of them.
template <typename Product>
struct Winograd {
  using Simd = Product::Simd;
  using U32 = Simd::U32;
  using Shorts = Vector<int16_t, 2 * Simd::kLanes>;
  // More would take the products out of the nearest caches.
  static constexpr int kMaxVectors = 2;
  static constexpr int kSide = kWinogradSide;
  using Products = U32[kSide * kSide][kWinogradSquares][kMaxVectors];

  // Microkernel::transform.
  static void Transform(const uint8_t* const* pixels, DataType input_type,
                        int64_t channels, int64_t term_step, uint8_t* terms) {
    constexpr int kChannels = 2 * Simd::kLanes;
    const auto flip = Splat<Shorts>(int16_t{SignFlip(input_type)});
    for (int64_t next = 0; next < channels; next += kChannels) {
      const int64_t first = Min(next, channels - kChannels);
      Shorts rows[kSide][kSide];
      QCONV_UNROLL for (int y = 0; y < kSide; ++y) {
        Shorts row[kSide];
        QCONV_UNROLL for (int x = 0; x < kSide; ++x) {
          row[x] =
              As<Shorts>(Product::Widen(pixels[y * kSide + x] + first)) ^ flip;
        }
        QCONV_UNROLL for (int x = 0; x < kSide; ++x) {
          rows[x][y] = InputTerm(row, x);
        }
      }
      QCONV_UNROLL for (int i = 0; i < kSide * kSide; ++i) {
        Store(InputTerm(rows[i % kSide], i / kSide),
              terms + i * term_step + 2 * first);
      }
    }
  }

  // Microkernel::multiply.
  static void Multiply(const TileJob& job) {
    Products products;
    TileJob term = job;
    term.pixels = job.pixels / 4;
    for (auto& sums : products) {
      term.output = reinterpret_cast<uint8_t*>(sums);
      RunJob<Winograd>(term);
      term.source += job.source_column_step;
      term.weights += job.weight_column_step;
    }
    if (job.channels <= Simd::kLanes) return Finish<1>(job, products);
    Finish<2>(job, products);
  }

  // For RunJob: one of the 16 terms, at squares [first, end).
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
      ProductTile<Product, false>::AddRun(job, sources, 0, job.weights, sums);
      uint8_t* const output = job.output + first * kMaxVectors * Simd::kBytes;
      QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
        QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
          Store(sums[p][v], output + (p * kMaxVectors + v) * Simd::kBytes);
        }
      }
    }
  }

 private:
  // Row `i` of B.
  QCONV_INLINE static Shorts InputTerm(const Shorts (&in)[kSide], int i) {
    if (i == 0) return in[0] - in[2];
    if (i == 1) return in[1] + in[2];
    return i == 2 ? in[2] - in[1] : in[1] - in[3];
  }

  // Row `i` of A.
  QCONV_INLINE static U32 Output(const U32 (&in)[kSide], int i) {
    return i == 0 ? in[0] + in[1] + in[2] : in[1] - in[2] - in[3];
  }

  template <int kVectors>
  static void Finish(const TileJob& job, const Products& products) {
    for (int64_t square = 0; square < job.pixels / 4; ++square) {
      U32 sums[4][kVectors];
      QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
        U32 columns[2][kSide];
        QCONV_UNROLL for (int y = 0; y < kSide; ++y) {
          U32 row[kSide];
          QCONV_UNROLL for (int x = 0; x < kSide; ++x) {
            row[x] = products[y * kSide + x][square][v];
          }
          columns[0][y] = Output(row, 0);
          columns[1][y] = Output(row, 1);
        }
        QCONV_UNROLL for (int i = 0; i < 4; ++i) {
          const auto sum =
              As<typename Simd::I32>(Output(columns[i % 2], i / 2));
          sums[3 - i][v] =
              As<U32>(sum >> 2) + Load<U32>(job.initial + v * Simd::kLanes);
        }
      }
      FinishTile<Simd, SumKind::kInteger>(job, 4 * square, sums);
    }
  }
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_WINOGRAD_H_
