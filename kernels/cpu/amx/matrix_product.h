// The loop of a matrix unit with eight registers of 16 lines.
//
//               weights 6   weights 7
//   strip 4     sums 0      sums 1
//   strip 5     sums 2      sums 3
//
// The sums leave through memory. While the unit multiplies one part, the vector
// units round an earlier one and the next job's memory is prefetched, a share
// of each after every step, so that all three overlap.
//
// `Unit` has the instructions. It is ready from construction to destruction.
//   Zero<r>(), Load<r>(lines, step), Store<r>(lines, step)
//   Multiply<sums, strip, weights>()

#ifndef QCONV_KERNELS_CPU_AMX_MATRIX_PRODUCT_H_
#define QCONV_KERNELS_CPU_AMX_MATRIX_PRODUCT_H_

#include <cstdint>

#include "kernels/cpu/amx/matrix_job.h"
#include "kernels/cpu/amx/tap_group_copy.h"
#include "kernels/cpu/conv/epilogue.h"
#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/simd_avx512.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

// Epilogue::Path::kGeneral with the interface of ByteWriter.
template <typename Simd>
class GeneralWriter {
 public:
  QCONV_INLINE explicit GeneralWriter(const TileJob& job) : job_(job) {}

  QCONV_INLINE void Write(int64_t first, const Simd::U32 (&sums)[2][2]) const {
    const int vectors = job_.channels > Simd::kLanes ? 2 : 1;
    for (int p = 0; p < 2; ++p) {
      GeneralEpilogue<Simd, SumKind::kInteger>::Finish(job_, first + p, 1,
                                                       vectors, sums[p]);
    }
  }

 private:
  const TileJob job_;
};

// What the unit holds at once, by the job's first pixel and channel.
struct Part {
  int first = 0;
  int pixels = 0;
  int channel = 0;
};

struct FinishedPart {
  Avx512Simd::U32 sums[kPartPixels][2];
  Part part;
};

// Rounds and writes a finished part, some pixels at a time.
template <typename Writer>
class Drain {
  using U32 = Avx512Simd::U32;

 public:
  QCONV_INLINE Drain(const MatrixJob& job, const FinishedPart& finished)
      : Drain(job, finished, Narrowed(job, finished.part)) {}

  QCONV_INLINE void Write(int64_t pixels) {
    for (const int64_t end = Min(done_ + pixels, pixels_); done_ < end;
         done_ += 2) {
      U32 sums[2][2];
      QCONV_UNROLL for (int p = 0; p < 2; ++p) {
        QCONV_UNROLL for (int v = 0; v < 2; ++v) {
          sums[p][v] = sums_[done_ + p][v] + initial_[v];
        }
      }
      if (pixel_sums_ != nullptr) [[unlikely]] {
        QCONV_UNROLL for (int p = 0; p < 2; ++p) {
          QCONV_UNROLL for (int v = 0; v < 2; ++v) {
            sums[p][v] += pixel_sums_[done_ + p] * factors_[v];
          }
        }
      }
      PrefetchToLevel2(later_output_ + later_offsets_[done_]);
      writer_.Write(done_, sums);
    }
  }

 private:
  QCONV_INLINE Drain(const MatrixJob& job, const FinishedPart& finished,
                     const TileJob& tile)
      : writer_(tile),
        sums_(finished.sums),
        pixels_(tile.pixels),
        pixel_sums_(tile.pixel_sums),
        later_output_(tile.output + job.output_lead),
        // Two parts share a line of bytes, and each fetches every other pixel.
        later_offsets_(tile.output_offsets +
                       finished.part.channel / kPartChannels % 2) {
    QCONV_UNROLL for (int v = 0; v < 2; ++v) {
      const int channel = finished.part.channel + v * Avx512Simd::kLanes;
      initial_[v] = Load<U32>(tile.initial + channel);
      if (pixel_sums_ == nullptr) continue;
      factors_[v] = Load<U32>(tile.pixel_sum_factors + channel);
    }
  }

  QCONV_INLINE static TileJob Narrowed(const MatrixJob& job, Part part) {
    TileJob tile = job.tile;
    tile.pixels = part.pixels;
    tile.first_channel += part.channel;
    tile.channels = Min(tile.channels - part.channel, kPartChannels);
    tile.output += part.channel * job.output_element_bytes;
    tile.output_offsets += part.first;
    if (tile.pixel_sums != nullptr) tile.pixel_sums += part.first;
    if (tile.full_bias != nullptr) tile.full_bias += int64_t{part.channel} * 4;
    return tile;
  }

  U32 initial_[2];
  U32 factors_[2] = {};
  const Writer writer_;
  const U32 (*const sums_)[2];
  const int64_t pixels_;
  const uint32_t* const pixel_sums_;
  const uint8_t* const later_output_;
  const int64_t* const later_offsets_;
  int64_t done_ = 0;
};

template <typename Unit, typename Writer>
class MatrixProduct {
  static constexpr int64_t kStepWeightBytes =
      int64_t{kPartChannels} * kLineBytes;

 public:
  [[gnu::noinline]] static void Run(const MatrixJob& job) {
    const int pixels = job.tile.pixels;
    const int channels = job.tile.channels;
    MatrixProduct product(job);
    // A part is rounded two parts later, when its stores have long landed.
    FinishedPart finished[2];
    int slot = 0;
    for (int first = 0; first < pixels; first += kPartPixels) {
      for (int channel = 0; channel < channels; channel += kPartChannels) {
        const Part part = {first, Min(pixels - first, kPartPixels), channel};
        const bool tall = part.pixels > kStripPixels;
        const bool wide = channels - channel > Avx512Simd::kLanes;
        // Whole parts get a loop without the tests.
        if (tall && wide) [[likely]] {
          product.Replace(finished[slot], part, true, true);
        } else {
          product.Replace(finished[slot], part, tall, wide);
        }
        slot ^= 1;
      }
    }
    for (int i = 0; i < 2; ++i) {
      Drain<Writer>(job, finished[slot ^ i]).Write(kPartPixels);
    }
  }

 private:
  QCONV_INLINE explicit MatrixProduct(const MatrixJob& job)
      : job_(job),
        drain_share_((kPartPixels + job.steps - 1) / job.steps),
        upcoming_(job.tile.upcoming == nullptr ? Upcoming{}
                                               : *job.tile.upcoming),
        fetch_share_(
            (upcoming_.end - upcoming_.next) / kLineBytes / AllSteps(job) + 1) {
  }

  QCONV_INLINE static int64_t AllSteps(const MatrixJob& job) {
    return job.steps * ((job.tile.pixels + kPartPixels - 1) / kPartPixels) *
           ((job.tile.channels + kPartChannels - 1) / kPartChannels);
  }

  // Writes `finished` while it multiplies `part`, which then takes its place.
  QCONV_INLINE void Replace(FinishedPart& finished, Part part, bool tall,
                            bool wide) {
    const uint8_t* const* const strips =
        job_.strips + part.first / kStripPixels;
    const uint8_t* const upper = strips[0];
    const uint8_t* const lower = strips[tall ? 1 : 0];
    const int64_t pixel_step = job_.pixel_step;
    const uint8_t* weights =
        job_.tile.weights + part.channel * job_.steps * kLineBytes;
    const int64_t fetch_share =
        upcoming_.next < upcoming_.end ? fetch_share_ : 0;
    Drain<Writer> drain(job_, finished);
    unit_.template Zero<0>();
    unit_.template Zero<1>();
    unit_.template Zero<2>();
    unit_.template Zero<3>();
    const int64_t* offset = job_.step_offsets;
    const int64_t* const end = offset + job_.steps;
    do {
      Multiply(upper + *offset, lower + *offset, pixel_step, weights, tall,
               wide);
      weights += wide ? kStepWeightBytes : kStepWeightBytes / 2;
      // The next step's, which come from the level 2 cache.
      QCONV_UNROLL for (int64_t line = 0; line < kPartChannels; ++line) {
        __builtin_prefetch(weights + line * kLineBytes);
      }
      for (int64_t i = 0; i < fetch_share; ++i, upcoming_.next += kLineBytes) {
        PrefetchToLevel2(upcoming_.next);
      }
      drain.Write(drain_share_);
    } while (++offset != end);
    finished.part = part;
    constexpr int64_t kStep = sizeof(finished.sums[0]);
    unit_.template Store<0>(&finished.sums[0][0], kStep);
    unit_.template Store<1>(&finished.sums[0][1], kStep);
    if (!tall) return;
    unit_.template Store<2>(&finished.sums[kStripPixels][0], kStep);
    unit_.template Store<3>(&finished.sums[kStripPixels][1], kStep);
  }

  QCONV_INLINE void Multiply(const uint8_t* upper, const uint8_t* lower,
                             int64_t pixel_step, const uint8_t* weights,
                             bool tall, bool wide) {
    const int64_t weight_step = wide ? 2 * kLineBytes : kLineBytes;
    unit_.template Load<4>(upper, pixel_step);
    unit_.template Load<6>(weights, weight_step);
    if (wide) unit_.template Load<7>(weights + kLineBytes, weight_step);
    if (tall) unit_.template Load<5>(lower, pixel_step);
    unit_.template Multiply<0, 4, 6>();
    if (wide) unit_.template Multiply<1, 4, 7>();
    if (tall) unit_.template Multiply<2, 5, 6>();
    if (tall && wide) unit_.template Multiply<3, 5, 7>();
  }

  Unit unit_;
  const MatrixJob& job_;
  // The pixels to write for each step.
  const int64_t drain_share_;
  Upcoming upcoming_;
  // The lines to prefetch for each step.
  const int64_t fetch_share_;
};

template <typename Unit>
void MultiplyMatrices(const MatrixJob& job) {
  using Simd = Avx512Simd;
  const Epilogue::Path path = job.tile.epilogue->path;
  if (path == Epilogue::Path::kGeneral)
    return MatrixProduct<Unit, GeneralWriter<Simd>>::Run(job);
  WithScale<Simd>(path, [&]<template <typename> typename Scale>() {
    MatrixProduct<Unit, ByteWriter<Simd, Scale, 2>>::Run(job);
  });
}

template <typename Unit>
inline constexpr MatrixKernels kMatrixKernels = {
    .copy = CopyRuns<Avx512Simd>,
    .sum_pixels = SumStrips<Avx512Simd>,
    .multiply = MultiplyMatrices<Unit>};

template <typename Unit>
consteval Microkernel MakeMatrixKernel(const char* name) {
  return {.name = name,
          .elements_per_word = 4,
          .lanes = Avx512Simd::kLanes,
          .max_vectors = kPartChannels / Avx512Simd::kLanes,
          .floors = true,
          .matrices = &kMatrixKernels<Unit>};
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_AMX_MATRIX_PRODUCT_H_
