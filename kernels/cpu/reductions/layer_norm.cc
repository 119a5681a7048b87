// LayerNormKernels.

#include <cstdint>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/conversions/scaling.h"
#include "kernels/cpu/reductions/pixel_block.h"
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

// The real values go to `block.first`.
template <DataType kType>
void Read(const LayerNorm& layer, const PixelBlock<Simd> block) {
  const auto zero_point = static_cast<float>(layer.input_zero_point);
  const float scale = layer.input_scale;
  block.ForEachVector([&](int64_t i, int count) {
    const F32 stored =
        LoadFloats<Simd>(block.input + i * ElementBytes(kType), kType, count);
    Store((stored - zero_point) * scale, block.first + i);
  });
}

// From `block.first` to `block.second`.
void NormalizeBlock(const LayerNormJob& job, const PixelBlock<Simd> block) {
  const int channels = block.channels;
  float means[PixelsJob::kBlockPixels];
  float factors[PixelsJob::kBlockPixels];
  for (int64_t p = 0; p < block.pixels; ++p) {
    means[p] = static_cast<float>(
        Total<double>(block.first + p * channels, channels,
                      [](double sum, float x) { return sum + x; }) /
        channels);
  }
  for (int64_t p = 0; p < block.pixels; ++p) {
    const auto squares =
        Total<float>(block.first + p * channels, channels,
                     [mean = means[p]](float sum, float x) {
                       return __builtin_fmaf(x - mean, x - mean, sum);
                     });
    factors[p] = 1 / __builtin_sqrtf(squares / static_cast<float>(channels) +
                                     job.layer->epsilon);
  }
  for (int p = 0; p < block.pixels; ++p) {
    block.ForEachVectorOf(p, [&](int64_t i, int c) {
      const int64_t bytes = int64_t{channels - c} * 4;
      Store(Fma((Load<F32>(block.first + i) - means[p]) * factors[p],
                LoadFirst<F32>(job.scales + c, bytes),
                LoadFirst<F32>(job.offsets + c, bytes)),
            block.second + i);
    });
  }
}

void Write(const LayerNorm& layer, const PixelBlock<Simd> block) {
  const float scale = layer.output_scale;
  const bool quantizes = Is8Bit(layer.output_type);
  const ByteRange range = ByteRangeOf(layer.range);
  block.ForEachVector([&](int64_t i, int count) {
    const auto result = Load<F32>(block.second + i);
    if (quantizes) {
      const I32 steps[1][1] = {{Simd::RoundToInt(ClampFar(result / scale))}};
      Simd::StoreBytes(steps, range, count, {block.output + i});
    } else {
      StoreFirst(WithOneNan(result), count * 4, block.output + i * 4);
    }
  });
}

void Normalize(const LayerNormJob& job) {
  const LayerNorm& layer = *job.layer;
  ForEachBlock<Simd>(job, layer.input_type, layer.output_type,
                     [&](const PixelBlock<Simd>& block) {
                       WithInputType(layer.input_type, [&]<DataType kType>() {
                         Read<kType>(layer, block);
                       });
                       NormalizeBlock(job, block);
                       Write(layer, block);
                     });
}

}  // namespace

template <>
LayerNormKernels BuiltKernels<LayerNormKernels, kVectorSet>() {
  return {Normalize};
}

}  // namespace qconv::cpu
