// From a tile's sums to its output elements, in registers for the outputs
// that most models have.

#ifndef QCONV_KERNELS_CPU_CONV_EPILOGUE_H_
#define QCONV_KERNELS_CPU_CONV_EPILOGUE_H_

#include <cstdint>
#include <cstring>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

// One of Epilogue::terms, for the vector of channels from `channel`.
template <typename V>
QCONV_INLINE V TermOf(const Epilogue& epilogue, int term, int64_t channel) {
  return Load<V>(epilogue.terms[term] + channel);
}

// Each Scale class is the Epilogue::Path of its name, for a vector of channels.

template <typename Simd>
struct FloatScale {
  using F32 = Simd::F32;

  QCONV_INLINE static FloatScale Of(const Epilogue& epilogue, int64_t channel) {
    return {TermOf<F32>(epilogue, 0, channel)};
  }

  QCONV_INLINE Simd::I32 Round(Simd::U32 sum) const {
    return Simd::RoundToInt(Convert<F32>(As<typename Simd::I32>(sum)) * scale);
  }

  F32 scale;
};

template <typename Simd>
struct FloatAffine {
  using F32 = Simd::F32;

  QCONV_INLINE static FloatAffine Of(const Epilogue& epilogue,
                                     int64_t channel) {
    return {TermOf<F32>(epilogue, 0, channel),
            TermOf<F32>(epilogue, 1, channel)};
  }

  QCONV_INLINE Simd::I32 Round(Simd::U32 sum) const {
    return Simd::RoundToInt(Convert<F32>(As<typename Simd::I32>(sum)) * scale +
                            offset);
  }

  F32 scale;
  F32 offset;
};

template <typename Simd>
struct FixedPoint {
  using I32 = Simd::I32;
  using U32 = Simd::U32;

  QCONV_INLINE static FixedPoint Of(const Epilogue& epilogue, int64_t channel) {
    const auto down = TermOf<I32>(epilogue, 1, channel);
    return {reinterpret_cast<const int32_t*>(epilogue.terms[0] + channel),
            TermOf<U32>(epilogue, 2, channel), down,
            As<I32>(1U << As<U32>(down) >> 1), down > 0};
  }

  QCONV_INLINE I32 Round(U32 sum) const {
    const I32 high = Simd::MultiplyHighRounded(As<I32>(sum << up), multipliers);
    // The sign is -1 or 0, and sends negative ties down.
    return (high + half + (high >> 31 & has_ties)) >> down;
  }

  const int32_t* multipliers;
  U32 up;
  I32 down;
  I32 half;
  I32 has_ties;
};

// In half the instructions of FixedPoint. With a right shift of r, gemmlowp's
// two roundings come to
//
//   floor(sum * scale + sign(sum) * nudge + 1/2), where nudge = 2^-(r + 1),
//
// and a single rounding to the same without the nudge. The scale's 31 bits are
// split into its upper 24, `high`, and the rest, `low`. For a sum up to 2^23,
// sum * high is a multiple of 2^-(r + 24), and the small terms come to less
// than 2^-r. Rounding them down to a float passes no such multiple, and so
// keeps the floor. Any larger sum must saturate the output.
template <typename Simd>
struct SplitScale {
  using F32 = Simd::F32;
  using U32 = Simd::U32;

  QCONV_INLINE static SplitScale Of(const Epilogue& epilogue, int64_t channel) {
    return {TermOf<F32>(epilogue, 0, channel),
            TermOf<F32>(epilogue, 1, channel),
            TermOf<U32>(epilogue, 2, channel)};
  }

  QCONV_INLINE Simd::I32 Round(U32 sum) const {
    const auto value = Convert<F32>(As<typename Simd::I32>(sum));
    const F32 small =
        Simd::MultiplyAddDown(value, low, As<F32>((sum & 1U << 31) | nudge));
    return Simd::RoundTiesUp(Simd::MultiplyAddDown(value, high, small));
  }

  F32 high;
  F32 low;
  U32 nudge;
};

// Microkernel::floors.
template <typename Simd>
concept Floors = requires { Simd::MultiplyAddDown; };

// Calls `function.operator()<Scale>()` for an integer layer's path in
// registers.
template <typename Simd, typename Function>
QCONV_INLINE void WithScale(Epilogue::Path path, Function function) {
  if (path == Epilogue::Path::kFloatScale)
    return function.template operator()<FloatScale>();
  if constexpr (Floors<Simd>) {
    if (path == Epilogue::Path::kSplitScale)
      return function.template operator()<SplitScale>();
  }
  function.template operator()<FixedPoint>();
}

// Holds what it needs of a job, because a store of bytes could alias the job
// and so force it to be read again.
template <typename Simd, template <typename> typename Scale, int kVectors>
class ByteWriter {
 public:
  QCONV_INLINE explicit ByteWriter(const TileJob& job)
      : range_(ByteRangeOf(job.epilogue->range)),
        channels_(job.channels),
        output_(job.output),
        offsets_(job.output_offsets) {
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      scales_[v] =
          Scale<Simd>::Of(*job.epilogue, job.first_channel + v * Simd::kLanes);
    }
  }

  // Writes the job's pixels from `first`.
  template <int kPixels>
  QCONV_INLINE void Write(int64_t first,
                          const Simd::U32 (&sums)[kPixels][kVectors]) const {
    typename Simd::I32 rounded[kPixels][kVectors];
    uint8_t* outputs[kPixels];
    QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
      outputs[p] = output_ + offsets_[first + p];
      QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
        rounded[p][v] = scales_[v].Round(sums[p][v]);
      }
    }
    Simd::StoreBytes(rounded, range_, channels_, outputs);
  }

 private:
  Scale<Simd> scales_[kVectors];
  const ByteRange range_;
  const int channels_;
  uint8_t* const output_;
  const int64_t* const offsets_;
};

// Epilogue::Path::kFloatClamp.
template <typename Simd, int kPixels, int kVectors>
QCONV_INLINE void WriteFloats(
    const TileJob& job, int64_t first,
    const typename Simd::U32 (&sums)[kPixels][kVectors]) {
  const float low = job.epilogue->low;
  const float high = job.epilogue->high;
  QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
    uint8_t* const output = job.output + job.output_offsets[first + p];
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      Store(Clamp(As<typename Simd::F32>(sums[p][v]), low, high),
            output + v * Simd::kBytes);
    }
  }
}

// Epilogue::Path::kSign.
template <typename Simd, int kPixels, int kVectors>
QCONV_INLINE void WriteSigns(
    const TileJob& job, int64_t first,
    const typename Simd::U32 (&mismatches)[kPixels][kVectors]) {
  using I32 = Simd::I32;
  uint64_t bits[kPixels] = {};
  QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
    const I32 most = Load<I32>(job.initial + v * Simd::kLanes) >> 1;
    QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
      bits[p] |=
          uint64_t{Simd::BitsWhereAtMost(As<I32>(mismatches[p][v]), most)}
          << v * Simd::kLanes;
    }
  }
  const uint64_t channels = ~uint64_t{0} >> (64 - job.channels);
  const int bytes = job.output_bytes;
  QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
    uint8_t* const output = job.output + job.output_offsets[first + p];
    constexpr int kWholeBytes = kVectors * Simd::kLanes / 8;
    const uint64_t padded[2] = {bits[p] & channels};
    if (bytes == kWholeBytes) {
      std::memcpy(output, padded, kWholeBytes);
    } else {
      std::memcpy(output, padded, bytes % sizeof(padded));
    }
  }
}

// Epilogue::Path::kFloatAffine.
template <typename Simd, int kPixels, int kVectors>
QCONV_INLINE void WriteBinaryBytes(
    const TileJob& job, int64_t first,
    const typename Simd::U32 (&mismatches)[kPixels][kVectors]) {
  using U32 = Simd::U32;
  U32 dots[kPixels][kVectors];
  QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
    const auto initial = Load<U32>(job.initial + v * Simd::kLanes);
    QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
      dots[p][v] = initial - mismatches[p][v] - mismatches[p][v];
    }
  }
  ByteWriter<Simd, FloatAffine, kVectors>(job).Write(first, dots);
}

// Writes the job's pixels from `first`.
template <typename Simd, SumKind kKind, int kPixels, int kVectors>
QCONV_INLINE void FinishTile(
    const TileJob& job, int64_t first,
    const typename Simd::U32 (&sums)[kPixels][kVectors]) {
  const Epilogue::Path path = job.epilogue->path;
  if constexpr (kKind == SumKind::kInteger) {
    if (path != Epilogue::Path::kGeneral) {
      return WithScale<Simd>(
          path, [&]<template <typename> typename Scale>() QCONV_INLINE_LAMBDA {
            ByteWriter<Simd, Scale, kVectors>(job).Write(first, sums);
          });
    }
  } else if constexpr (kKind == SumKind::kFloat) {
    if (path == Epilogue::Path::kFloatClamp &&
        job.channels == kVectors * Simd::kLanes) {
      return WriteFloats<Simd>(job, first, sums);
    }
  } else if (path == Epilogue::Path::kSign) {
    return WriteSigns<Simd>(job, first, sums);
  } else if (path == Epilogue::Path::kFloatAffine) {
    return WriteBinaryBytes<Simd>(job, first, sums);
  }
  typename Simd::U32 spilled[kPixels * kVectors];
  QCONV_UNROLL for (int i = 0; i < kPixels * kVectors; ++i) {
    spilled[i] = sums[i / kVectors][i % kVectors];
  }
  GeneralEpilogue<Simd, kKind>::Finish(job, first, kPixels, kVectors, spilled);
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_EPILOGUE_H_
