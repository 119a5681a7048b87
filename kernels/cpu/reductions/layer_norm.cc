// LayerNormKernels. A pixel's real values stay in scratch memory for its three
// passes.

#include <cstdint>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/conversions/scaling.h"
#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

using Simd = NativeSimd;
using I32 = Simd::I32;
using F32 = Simd::F32;
constexpr int kLanes = Simd::kLanes;
constexpr int kSums = LayerNorm::kPartialSums;

// Folds `count` values with `add(sum, value)`, in the order that defines the
// result. The compiler keeps the partial sums in vectors.
template <typename Sum, typename Add>
QCONV_INLINE Sum Total(const float* values, int count, Add add) {
  Sum sums[kSums] = {};
  int c = 0;
  for (; c + kSums <= count; c += kSums) {
    _Pragma("GCC unroll 1") for (int i = 0; i < kSums; ++i) sums[i] =
        add(sums[i], values[c + i]);
  }
  Sum total = ((sums[0] + sums[4]) + (sums[2] + sums[6])) +
              ((sums[1] + sums[5]) + (sums[3] + sums[7]));
  for (; c < count; ++c) total = add(total, values[c]);
  return total;
}

template <DataType kType>
void NormalizePixels(const LayerNormJob& job) {
  const int channels = job.channels;
  const auto zero_point = static_cast<float>(job.layer->input_zero_point);
  const float input_scale = job.layer->input_scale;
  const float output_scale = job.layer->output_scale;
  const bool quantizes = Is8Bit(job.layer->output_type);
  const ByteRange range = ByteRangeOf(job.layer->range);
  float* const values = job.scratch;
  for (int64_t first = 0; first < job.pixels * channels; first += channels) {
    for (int c = 0; c < channels; c += kLanes) {
      const F32 stored =
          LoadFloats<Simd>(job.input + (first + c) * ElementBytes(kType), kType,
                           Min(channels - c, kLanes));
      Store((stored - zero_point) * input_scale, values + c);
    }
    const auto mean = static_cast<float>(
        Total<double>(values, channels,
                      [](double sum, float x) { return sum + x; }) /
        channels);
    const auto squares =
        Total<float>(values, channels, [mean](float sum, float x) {
          return __builtin_fmaf(x - mean, x - mean, sum);
        });
    const float factor =
        1 / __builtin_sqrtf(squares / static_cast<float>(channels) +
                            job.layer->epsilon);
    for (int c = 0; c < channels; c += kLanes) {
      const int count = Min(channels - c, kLanes);
      const F32 result = Fma((Load<F32>(values + c) - mean) * factor,
                             LoadFirst<F32>(job.scales + c, count * 4),
                             LoadFirst<F32>(job.offsets + c, count * 4));
      if (quantizes) {
        const I32 steps[1][1] = {
            {Simd::RoundToInt(ClampFar(result / output_scale))}};
        Simd::StoreBytes(steps, range, count, {job.output + first + c});
      } else {
        StoreFirst(WithOneNan(result), count * 4, job.output + (first + c) * 4);
      }
    }
  }
}

void Normalize(const LayerNormJob& job) {
  WithInputType(job.layer->input_type,
                [&]<DataType kType>() { NormalizePixels<kType>(job); });
}

}  // namespace

template <>
LayerNormKernels BuiltKernels<LayerNormKernels, kVectorSet>() {
  return {Normalize};
}

}  // namespace qconv::cpu
