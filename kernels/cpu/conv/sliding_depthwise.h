// 3x3 depthwise layers without the trip through memory: each column of words is
// made in registers and added at once to the outputs that it belongs to. On a
// Zen 5 core that saves a fifth over interleaving and then multiplying.

#ifndef QCONV_KERNELS_CPU_CONV_SLIDING_DEPTHWISE_H_
#define QCONV_KERNELS_CPU_CONV_SLIDING_DEPTHWISE_H_

#include <cstdint>

#include "kernels/cpu/conv/epilogue.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

template <typename Product, int kVectors>
class SlidingWindow {
  using Simd = Product::Simd;
  using U32 = Simd::U32;
  static constexpr int kTaps = 3;
  static constexpr int kPerWord = Product::kElementsPerWord;
  static constexpr int kGroups = (kTaps + kPerWord - 1) / kPerWord;

  struct Column {
    U32 words[kGroups][kVectors];
  };
  struct Sums {
    U32 pixel[1][kVectors];
  };

 public:
  template <template <typename> typename Scale, int kStride>
  [[gnu::noinline]] static void Run(const InterleaveJob& shared_input,
                                    const TileJob& job) {
    const InterleaveJob input =
        shared_input;  // Stores could alias the original.
    const ByteWriter<Simd, Scale, kVectors> writer(job);
    const uint8_t* const weights = job.weights;
    const Sums initial = Load<Sums>(job.initial);
    int64_t pixel = 0;
    for (int64_t group = 0; group < input.groups; group += kGroups) {
      const TapRows<kTaps> rows(input, group * kPerWord);
      const int64_t* next = input.column_offsets;
      const int64_t* const end = next + input.columns;
      // The output that the next column completes, and the one after it.
      Sums current = Add(initial, Read(input, rows, *next++), weights, 0);
      if constexpr (kStride == 1) {
        Column column = Read(input, rows, *next++);
        current = Add(current, column, weights, 1);
        Sums following = Add(initial, column, weights, 0);
        do {
          column = Read(input, rows, *next++);
          writer.Write(pixel++, Add(current, column, weights, 2).pixel);
          current = Add(following, column, weights, 1);
          following = Add(initial, column, weights, 0);
        } while (next != end);
      } else {
        do {
          current = Add(current, Read(input, rows, *next++), weights, 1);
          const Column column = Read(input, rows, *next++);
          writer.Write(pixel++, Add(current, column, weights, 2).pixel);
          current = Add(initial, column, weights, 0);
        } while (next != end);
      }
    }
  }

 private:
  QCONV_INLINE static Column Read(const InterleaveJob& input,
                                  const TapRows<kTaps>& rows, int64_t offset) {
    const uint8_t* taps[kTaps];
    rows.At(offset, taps);
    Column column;
    QCONV_UNROLL for (int group = 0; group < kGroups; ++group) {
      Product::Interleave(
          taps + group * kPerWord, Min(kPerWord, kTaps - group * kPerWord),
          input.channels, input.input_type, column.words[group]);
    }
    return column;
  }

  QCONV_INLINE static Sums Add(const Sums& sums, const Column& column,
                               const uint8_t* weights, int x) {
    Sums result;
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      U32 sum = sums.pixel[0][v];
      QCONV_UNROLL for (int group = 0; group < kGroups; ++group) {
        const int vector = (group * kTaps + x) * kVectors + v;
        sum = Product::Accumulate(sum, column.words[group][v],
                                  Load<U32>(weights + vector * Simd::kBytes));
      }
      result.pixel[0][v] = sum;
    }
    return result;
  }
};

// Microkernel::slide.
template <typename Product, int kVectors = Product::Simd::kMaxVectors>
void Slide(const InterleaveJob& input, int stride, const TileJob& job) {
  if constexpr (kVectors > 1) {
    if (job.channels <= (kVectors - 1) * Product::Simd::kLanes) {
      return Slide<Product, kVectors - 1>(input, stride, job);
    }
  }
  using Window = SlidingWindow<Product, kVectors>;
  WithScale<typename Product::Simd>(
      job.epilogue->path, [&]<template <typename> typename Scale>() {
        if (stride == 1) return Window::template Run<Scale, 1>(input, job);
        Window::template Run<Scale, 2>(input, job);
      });
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_SLIDING_DEPTHWISE_H_
