#include "kernels/cpu/dynamic/kernels.h"

#include <cstdint>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/simd/activation.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/cpu/simd/vector_set.h"

namespace qconv::cpu {
namespace {

using Simd = NativeSimd;
using I32 = Simd::I32;
using F32 = Simd::F32;
constexpr int kLanes = Simd::kLanes;

FloatRange FindRange(const uint8_t* floats, int64_t count) {
  // Enough to hide the latency of a comparison.
  constexpr int kVectors = 4;
  F32 lows[kVectors] = {};
  F32 highs[kVectors] = {};
  const auto take = [&](int v, F32 values) QCONV_INLINE_LAMBDA {
    lows[v] = Min(lows[v], values);
    highs[v] = Max(highs[v], values);
  };
  int64_t i = 0;
  for (; i + kVectors * kLanes <= count; i += kVectors * kLanes) {
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v)
        take(v, Load<F32>(floats + (i + v * kLanes) * 4));
  }
  for (; i < count; i += kLanes)
    take(0, LoadFirst<F32>(floats + i * 4, (count - i) * 4));
  const F32 low = Min(Min(lows[0], lows[1]), Min(lows[2], lows[3]));
  const F32 high = Max(Max(highs[0], highs[1]), Max(highs[2], highs[3]));
  FloatRange range;
  for (int lane = 0; lane < kLanes; ++lane) {
    range = {Min(range.low, float{low[lane]}),
             Max(range.high, float{high[lane]})};
  }
  return range;
}

// Writes `steps(values)`, past the zero point of `range`.
template <typename Steps>
QCONV_INLINE void WriteCodes(const uint8_t* floats, int64_t count,
                             const OutputRange& range, uint8_t* codes,
                             Steps steps) {
  const ByteRange bytes = ByteRangeOf(range);
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const I32 pair[1][2] = {{steps(Load<F32>(floats + i * 4)),
                             steps(Load<F32>(floats + (i + kLanes) * 4))}};
    Simd::StoreBytes(pair, bytes, 2 * kLanes, {codes + i});
  }
  for (; i < count; i += kLanes) {
    const int lanes = Min<int64_t>(count - i, kLanes);
    const I32 last[1][1] = {{steps(LoadFirst<F32>(floats + i * 4, lanes * 4))}};
    Simd::StoreBytes(last, bytes, lanes, {codes + i});
  }
}

void QuantizeFloats(DynamicQuantization rule, ChosenScale chosen,
                    const uint8_t* floats, int64_t count, uint8_t* codes) {
  const int lowest = rule == DynamicQuantization::kLiteRtSymmetric ? 1 : 0;
  const OutputRange range = {static_cast<int>(chosen.zero_point), lowest, 255};
  if (rule == DynamicQuantization::kOnnxRuntime) {
    return WriteCodes(floats, count, range, codes, [&](F32 values) {
      return Simd::RoundToInt(ClampFar(values / chosen.scale));
    });
  }
  WriteCodes(floats, count, range, codes, [&](F32 values) {
    const F32 steps = ClampFar(values * chosen.inverse);
    // Twice a value, less its fraction, is odd where that rounds away.
    return Convert<I32>(steps * 2) - Convert<I32>(steps);
  });
}

void ScalePixels(const SumsJob& shared_job) {
  using U32 = Simd::U32;
  // A copy, which no store can change, may stay in registers.
  const SumsJob job = shared_job;
  const bool chained = job.layer->chained;
  const Activation activation = job.layer->activation;
  const auto zero_point = static_cast<uint32_t>(job.chosen.zero_point);
  const auto scale = [&](int64_t first, int c, int bytes) QCONV_INLINE_LAMBDA {
    const U32 raw = LoadFirst<U32>(job.input + (first + c) * 4, bytes);
    const F32 sums = Convert<F32>(
        As<I32>(raw - zero_point * LoadFirst<U32>(job.weight_sums + c, bytes)));
    const auto scales = LoadFirst<F32>(job.weight_scales + c, bytes);
    const F32 values = chained ? sums * scales * job.chosen.scale
                               : sums * (scales * job.chosen.scale);
    StoreFirst(WithOneNan(Activate<Simd>(
                   values + LoadFirst<F32>(job.bias + c, bytes), activation)),
               bytes, job.output + (first + c) * 4);
  };
  for (int64_t first = 0; first < job.pixels * job.channels;
       first += job.channels) {
    int c = 0;
    for (; c + kLanes <= job.channels; c += kLanes)
      scale(first, c, Simd::kBytes);
    if (c < job.channels) scale(first, c, (job.channels - c) * 4);
  }
}

}  // namespace

template <>
DynamicKernels BuiltKernels<DynamicKernels, kVectorSet>() {
  return {FindRange, QuantizeFloats, ScalePixels};
}

}  // namespace qconv::cpu
