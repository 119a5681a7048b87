// Binarize, Quantize and Dequantize.

#ifndef QCONV_KERNELS_CPU_CONVERSIONS_SCALING_H_
#define QCONV_KERNELS_CPU_CONVERSIONS_SCALING_H_

#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/conv.h"

namespace qconv::cpu {

// Calls `function.operator()<type>()`, so that its loops know the type.
template <typename Function>
QCONV_INLINE void WithInputType(DataType type, Function function) {
  switch (type) {
    case DataType::kFloat32:
      return function.template operator()<DataType::kFloat32>();
    case DataType::kFloat16:
      return function.template operator()<DataType::kFloat16>();
    case DataType::kInt8:
      return function.template operator()<DataType::kInt8>();
    default:
      return function.template operator()<DataType::kUint8>();
  }
}

// `signs_from(i)` gives the bits of kCount elements of the input from the i-th,
// of which any past its end are ignored.
template <int kCount, typename SignsFrom>
QCONV_INLINE void PackSigns(int64_t pixels, int64_t channels, uint8_t* output,
                            SignsFrom signs_from) {
  using Word = std::conditional_t<(kCount > 32), uint64_t, uint32_t>;
  constexpr int kBits = 8 * sizeof(Word);
  if (channels % 32 == 0) {
    channels *= pixels;
    pixels = 1;
  }
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t channel = 0; channel < channels; channel += kBits) {
      const int count = Min<int64_t>(channels - channel, kBits);
      Word bits = 0;
      // A whole vector, into the next pixel, is quicker than part of one.
      for (int bit = 0; bit < count; bit += kCount)
        bits |= Word{signs_from(pixel * channels + channel + bit)} << bit;
      const int bytes = count > 32 ? 2 * kWordBytes : kWordBytes;
      StoreFirst(bits & ~Word{0} >> (kBits - count), bytes, output);
      output += bytes;
    }
  }
}

template <typename Simd>
void BinarizePixels(const Binarize& shared_layer, int64_t pixels,
                    int64_t channels, const uint8_t* input, uint8_t* output) {
  const Binarize layer = shared_layer;  // The stores could alias the original.
  const int64_t total = pixels * channels;
  WithInputType(layer.input_type, [=]<DataType kType>() {
    if constexpr (IsFloat(kType)) {
      // The highest input that is -1.
      const auto highest = Splat<typename Simd::F32>(
          layer.zero_is_positive ? -std::numeric_limits<float>::denorm_min()
                                 : 0.F);
      PackSigns<Simd::kLanes>(pixels, channels, output, [=](int64_t i) {
        return Simd::BitsWhereAbove(
            LoadFloats<Simd>(input + i * ElementBytes(kType), kType,
                             Min<int64_t>(total - i, Simd::kLanes)),
            highest);
      });
    } else {
      using I8 = Simd::I8;
      constexpr int8_t kFlip = kType == DataType::kUint8 ? -128 : 0;
      const auto zero =
          Splat<I8>(static_cast<int8_t>(layer.zero_point + kFlip));
      PackSigns<Simd::kBytes>(pixels, channels, output, [=](int64_t i) {
        const I8 bytes = LoadFirst<I8>(input + i, total - i) ^ kFlip;
        const auto above = Simd::BitsWhereAbove(bytes, zero);
        if (!layer.zero_is_positive) return above;
        return static_cast<decltype(above)>(~Simd::BitsWhereAbove(zero, bytes));
      });
    }
  });
}

// Converts `count` elements from the `first`: kVectors whole vectors, or part
// of one. They take the job's tables from `entry`.
template <typename Simd, DataType kType, int kVectors>
QCONV_INLINE void ScaleVectors(const ScalingJob& job, int64_t first, int count,
                               int64_t entry) {
  using F32 = Simd::F32;
  using I32 = Simd::I32;
  I32 rounded[1][kVectors];
  QCONV_UNROLL for (int v = 0; v < kVectors; ++v, entry += Simd::kLanes) {
    const int64_t i = first + v * Simd::kLanes;
    const int lanes = Min(count, Simd::kLanes);
    const F32 input =
        LoadFloats<Simd>(job.input + i * ElementBytes(kType), kType, lanes);
    const auto scale = Load<F32>(job.scales + entry);
    const auto zero_point = Load<I32>(job.zero_points + entry);
    if constexpr (IsFloat(kType)) {
      const F32 scaled =
          ClampFar(job.multiplies ? input * scale : input / scale);
      // Twice a value, less its fraction, is odd where that rounds away.
      const I32 steps = job.ties_away
                            ? Convert<I32>(scaled * 2) - Convert<I32>(scaled)
                            : Simd::RoundToInt(scaled);
      rounded[0][v] = steps + zero_point;
    } else {
      StoreFloats<Simd>((input - Convert<F32>(zero_point)) * scale,
                        job.output_type, lanes,
                        job.output + i * ElementBytes(job.output_type));
    }
  }
  if constexpr (IsFloat(kType)) {
    Simd::StoreBytes(rounded, ByteRangeOf({.min = job.min, .max = job.max}),
                     count, {job.output + first});
  }
}

template <typename Simd>
void ScaleElements(const ScalingJob& shared_job) {
  WithInputType(shared_job.input_type, [job = shared_job]<DataType kType>() {
    // As many as one store of bytes takes.
    constexpr int kStep = Simd::kMaxVectors * Simd::kLanes;
    int64_t entry = 0;
    int64_t i = 0;
    for (; i + kStep <= job.count; i += kStep) {
      ScaleVectors<Simd, kType, Simd::kMaxVectors>(job, i, kStep, entry);
      entry += kStep;
      if (entry >= job.period) entry -= job.period;
    }
    for (; i < job.count; i += Simd::kLanes, entry += Simd::kLanes) {
      ScaleVectors<Simd, kType, 1>(
          job, i, Min<int64_t>(job.count - i, Simd::kLanes), entry);
    }
  });
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONVERSIONS_SCALING_H_
