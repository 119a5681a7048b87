// From sums in memory to output elements of any type, by any rounding.
// docs/arithmetic.md defines them.

#ifndef QCONV_KERNELS_CPU_CONV_GENERAL_EPILOGUE_H_
#define QCONV_KERNELS_CPU_CONV_GENERAL_EPILOGUE_H_

#include <cstdint>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/activation.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

QCONV_INLINE ByteRange ByteRangeOf(const OutputRange& range) {
  return {.offset = static_cast<int16_t>(range.zero_point - range.min),
          .span = static_cast<uint8_t>(range.max - range.min),
          .low = static_cast<uint8_t>(range.min)};
}

// Epilogue::Path::kGeneral.
template <typename Simd, SumKind kKind>
class GeneralEpilogue {
  using I32 = Simd::I32;
  using U32 = Simd::U32;
  using F32 = Simd::F32;
  static constexpr int kLanes = Simd::kLanes;

 public:
  // `sums` has `vectors` vectors for each of `pixels` pixels from `first`.
  [[gnu::noinline]] static void Finish(const TileJob& job, int64_t first,
                                       int pixels, int vectors,
                                       const U32* sums) {
    const Epilogue epilogue = *job.epilogue;
    const int element_bytes = ElementBytes(epilogue.output_type);
    for (int64_t p = first; p < first + pixels; ++p) {
      for (int lane = 0; lane < vectors * kLanes; lane += kLanes) {
        const U32 sum = *sums++;
        const int count = Min(job.channels - lane, kLanes);
        if (count <= 0) continue;
        const int64_t offset = job.output_offsets[p] + lane * element_bytes;
        U32 full_bias{};
        if (job.full_bias != nullptr) {
          full_bias = LoadFirst<U32>(
              job.full_bias + offset * (4 / element_bytes), count * 4);
        }
        const int channel = job.first_channel + lane;
        uint8_t* const output = job.output + offset;
        if constexpr (kKind == SumKind::kInteger) {
          FinishInteger(epilogue, channel, sum, full_bias, count, output);
        } else if constexpr (kKind == SumKind::kFloat) {
          FinishFloat(epilogue, As<F32>(sum) + As<F32>(full_bias), count,
                      output);
        } else {
          const U32 dot = Load<U32>(job.initial + lane) - sum - sum;
          FinishBinary(epilogue, channel, As<I32>(dot), count, output);
        }
      }
    }
  }

 private:
  QCONV_INLINE static void FinishInteger(const Epilogue& epilogue, int channel,
                                         U32 sum, U32 full_bias, int count,
                                         uint8_t* output) {
    const auto total = As<I32>(sum + full_bias);
    switch (epilogue.output_type) {
      case DataType::kInt32:
        return StoreFirst(epilogue.activation == Activation::kRelu
                              ? Max(total, I32{})
                              : total,
                          count * 4, output);
      case DataType::kInt16:
        return StoreFirst(Convert<Vector<int16_t, kLanes>>(total), count * 2,
                          output);
      case DataType::kFloat16:
      case DataType::kFloat32:
        return FinishFloat(
            epilogue,
            Convert<F32>(total) * Load<F32>(epilogue.scales + channel), count,
            output);
      default:
        const I32 rounded[1][1] = {
            {epilogue.rounding == Rounding::kMegEngine
                 ? RoundAsMegEngine(epilogue, channel, sum, full_bias)
                 : Round(epilogue, channel, total)}};
        Simd::StoreBytes(rounded, ByteRangeOf(epilogue.range), count, {output});
    }
  }

  QCONV_INLINE static void FinishFloat(const Epilogue& epilogue, F32 value,
                                       int count, uint8_t* output) {
    StoreFloats<Simd>(Activate<Simd>(value, epilogue.activation),
                      epilogue.output_type, count, output);
  }

  QCONV_INLINE static void FinishBinary(const Epilogue& epilogue, int channel,
                                        I32 dot, int count, uint8_t* output) {
    if (epilogue.output_type == DataType::kInt32) {
      return StoreFirst(dot, count * 4, output);
    }
    const F32 value = Convert<F32>(dot) * Load<F32>(epilogue.scales + channel) +
                      Load<F32>(epilogue.offsets + channel);
    if (IsFloat(epilogue.output_type)) {
      return StoreFloats<Simd>(value, epilogue.output_type, count, output);
    }
    const I32 rounded[1][1] = {
        {Simd::RoundToInt(ClampFar(value / epilogue.output_scale))}};
    Simd::StoreBytes(rounded, ByteRangeOf(epilogue.range), count, {output});
  }

  QCONV_INLINE static I32 Round(const Epilogue& epilogue, int channel,
                                I32 total) {
    if (IsFixedPoint(epilogue.rounding)) {
      return RoundInFixedPoint(epilogue, channel, total);
    }
    if (epilogue.rounding == Rounding::kFloat64) {
      return RoundInFloat64(epilogue.wide_scales + channel, total);
    }
    F32 value = Convert<F32>(total);
    if (epilogue.rounding == Rounding::kMnn) {
      // Steps to the next float up wherever the nearest one is below.
      const I32 below =
          (value < 0x1p31f) &
          (Convert<I32>(Min(value, Splat<F32>(0x1.fffffep30f))) < total);
      value = As<F32>(As<I32>(value) + (below & (total >> 31 | 1)));
    }
    return Simd::RoundToInt(
        ClampFar(value * Load<F32>(epilogue.scales + channel)));
  }

  QCONV_INLINE static I32 RoundInFloat64(const double* scales, I32 total) {
    // Twice the product, less its fraction, is odd where that rounds away.
    I32 halves;
    for (int i = 0; i < kLanes; ++i) {
      halves[i] = static_cast<int32_t>(
          Min(Max(total[i] * scales[i], -double{kFar}), double{kFar}) * 2);
    }
    return halves - halves / 2;
  }

  QCONV_INLINE static I32 RoundInFixedPoint(const Epilogue& epilogue,
                                            int channel, I32 total) {
    // Even and odd lanes in turn, each widened in place.
    using I64 = Vector<int64_t, kLanes / 2>;
    const auto sums = As<I64>(total);
    const auto multipliers = Load<I64>(epilogue.multipliers + channel);
    const auto shifts = Load<I64>(epilogue.right_shifts + channel);
    const I64 one = Splat<I64>(int64_t{1});
    I64 halves[2];
    QCONV_UNROLL for (int odd = 0; odd < 2; ++odd) {
      const int up = odd != 0 ? 0 : 32;
      const I64 sum = sums << up >> 32;
      const I64 multiplier = multipliers << up >> 32;
      const I64 shift = shifts << up >> 32;
      I64 result;
      if (epilogue.rounding == Rounding::kTfliteSingle) {
        result = (sum * multiplier + (one << (30 + shift))) >> (31 + shift);
      } else {
        const I64 right = Max(shift, I64{});
        const I64 raised = Clamp(sum << (right - shift), int64_t{INT32_MIN},
                                 int64_t{INT32_MAX});
        const I64 high = (raised * multiplier + (1 << 30)) >> 31;
        // A true comparison is -1, which sends negative ties down.
        result =
            (high + (one << right >> 1) + ((high < 0) & (right > 0))) >> right;
      }
      halves[odd] = Clamp(result, -int64_t{kFar}, int64_t{kFar});
    }
    return As<I32>((halves[0] & 0xFFFFFFFF) | halves[1] << 32);
  }

  QCONV_INLINE static I32 RoundAsMegEngine(const Epilogue& epilogue,
                                           int channel, U32 dot,
                                           U32 full_bias) {
    const auto scale = Load<F32>(epilogue.scales + channel);
    const auto bias = As<I32>(Load<U32>(epilogue.bias + channel) + full_bias);
    F32 value = Convert<F32>(As<I32>(dot)) * scale + Convert<F32>(bias) * scale;
    value = Activate<Simd>(value, epilogue.activation) *
            epilogue.inverse_output_scale;
    value = ClampFar(value);
    const I32 whole = Convert<I32>(value);
    const F32 fraction = value - Convert<F32>(whole);
    return whole - (fraction >= 0.5f) + (fraction <= -0.5f);
  }
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_GENERAL_EPILOGUE_H_
