// Binarize, Quantize and Dequantize.

#ifndef QCONV_KERNELS_CPU_CONVERSIONS_SCALING_H_
#define QCONV_KERNELS_CPU_CONVERSIONS_SCALING_H_

#include <cstdint>
#include <limits>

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

template <typename Simd>
void BinarizePixels(const Binarize& layer, int64_t pixels, int64_t channels,
                    const uint8_t* input, uint8_t* output) {
  // The highest input that is -1.
  constexpr float kBelowZero = -std::numeric_limits<float>::denorm_min();
  auto highest = static_cast<float>(layer.zero_point);
  if (layer.zero_is_positive) {
    highest = IsFloat(layer.input_type) ? kBelowZero : highest - 1;
  }
  const auto threshold = Splat<typename Simd::F32>(highest);
  const int64_t total = pixels * channels;
  WithInputType(layer.input_type, [=]<DataType kType>() mutable {
    for (int64_t pixel = 0; pixel < total; pixel += channels) {
      for (int64_t first = pixel; first < pixel + channels; first += 32) {
        const int count = Min<int64_t>(pixel + channels - first, 32);
        uint32_t bits = 0;
        for (int lane = 0; lane < count; lane += Simd::kLanes) {
          // A whole vector, into the next pixel, is quicker than part of one.
          const int64_t i = first + lane;
          const auto values =
              LoadFloats<Simd>(input + i * ElementBytes(kType), kType,
                               Min<int64_t>(total - i, Simd::kLanes));
          bits |= Simd::BitsWhereAbove(values, threshold) << lane;
        }
        Store(bits & ~0U >> (32 - count), output);
        output += kWordBytes;
      }
    }
  });
}

template <typename Simd>
void ScaleElements(const ScalingJob& shared_job) {
  using F32 = Simd::F32;
  using I32 = Simd::I32;
  WithInputType(shared_job.input_type, [job = shared_job]<DataType kType>() {
    const ByteRange range = ByteRangeOf({.min = job.min, .max = job.max});
    int64_t entry = 0;
    for (int64_t i = 0; i < job.count; i += Simd::kLanes) {
      const int count = Min<int64_t>(job.count - i, Simd::kLanes);
      const F32 input =
          LoadFloats<Simd>(job.input + i * ElementBytes(kType), kType, count);
      const auto scale = Load<F32>(job.scales + entry);
      const auto zero_point = Load<I32>(job.zero_points + entry);
      if constexpr (IsFloat(kType)) {
        const F32 scaled =
            ClampFar(job.multiplies ? input * scale : input / scale);
        // Twice a value, less its fraction, is odd where that rounds away.
        const I32 steps = job.ties_away
                              ? Convert<I32>(scaled * 2) - Convert<I32>(scaled)
                              : Simd::RoundToInt(scaled);
        const I32 rounded[1][1] = {{steps + zero_point}};
        Simd::StoreBytes(rounded, range, count, {job.output + i});
      } else {
        StoreFloats<Simd>((input - Convert<F32>(zero_point)) * scale,
                          job.output_type, count,
                          job.output + i * ElementBytes(job.output_type));
      }
      entry += Simd::kLanes;
      if (entry >= job.period) entry -= job.period;
    }
  });
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONVERSIONS_SCALING_H_
