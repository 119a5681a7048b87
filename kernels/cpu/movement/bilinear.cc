// BilinearKernels. An input row is first spread to the output's width, once for
// all the output rows that read it. Blending is then a loop over flat arrays,
// which fills every lane whatever the number of channels.

#include "kernels/cpu/movement/bilinear.h"

#include <cstdint>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

using Simd = NativeSimd;
using I32 = Simd::I32;
using F32 = Simd::F32;
using Method = BilinearResize::Method;
constexpr int kLanes = Simd::kLanes;

// For each element of the run, a value from its left and its right neighbour.
// A pixel is written in whole vectors, and the next overwrites the excess.
struct alignas(64) Spread {
  float left[BilinearJob::kMaxElements + kLanes];
  float right[BilinearJob::kMaxElements + kLanes];
};

// Fills `spread` with `value(input pixel, its weight, first channel)`.
template <typename Value>
QCONV_INLINE void Fill(const BilinearJob& job, Spread& spread, Value value) {
  const int channels = static_cast<int>(job.input_shape.channels);
  const int elements = job.elements;
  const Neighbours* next = job.columns;
  for (int done = 0, first = job.first_channel; done < elements; first = 0) {
    const Neighbours column = *next++;
    const int count = Min(channels - first, elements - done);
    for (int c = 0; c < count; c += kLanes) {
      Store(value(column.low, column.low_weight, first + c),
            spread.left + done + c);
      Store(value(column.high, column.high_weight, first + c),
            spread.right + done + c);
    }
    done += count;
  }
  Store(F32{}, spread.left + elements);
  Store(F32{}, spread.right + elements);
}

template <Method kMethod>
void SpreadRow(const BilinearJob& job, int64_t row, const Spread& weights,
               Spread& spread) {
  const DataType type = job.layer->type;
  const int64_t bytes = ElementBytes(type);
  const ImageShape shape = job.input_shape;
  const int64_t row_elements = shape.width * shape.channels;
  const uint8_t* const input = job.input + row * row_elements * bytes;
  const int64_t readable = (shape.height - row) * row_elements;
  const auto zero_point = static_cast<float>(job.layer->zero_point);
  const float scale = job.layer->scale;
  Fill(job, spread, [=](int64_t pixel, float /*weight*/, int channel) {
    const int64_t at = pixel * shape.channels + channel;
    // Reading on into the next pixel is faster than a partial load.
    const F32 values = readable - at >= kLanes
                           ? LoadFloats<Simd>(input + at * bytes, type, kLanes)
                           : LoadFloats<Simd>(input + at * bytes, type,
                                              static_cast<int>(readable - at));
    return kMethod == Method::kDequantized ? (values - zero_point) * scale
                                           : values;
  });
  if constexpr (kMethod == Method::kDifferences ||
                kMethod == Method::kFixedPoint) {
    // These two blend across first, which leaves one value, in `left`.
    for (int i = 0; i < job.elements; i += kLanes) {
      const F32 left = Load<F32>(spread.left + i);
      const F32 step =
          (Load<F32>(spread.right + i) - left) * Load<F32>(weights.right + i);
      if constexpr (kMethod == Method::kDifferences) {
        Store(left + step, spread.left + i);
      } else {
        // A float holds these integers exactly.
        Store(Convert<I32>(left * float{1 << kBlendBits} + step),
              spread.left + i);
      }
    }
  }
}

template <Method kMethod>
QCONV_INLINE F32 BlendFloats(const Spread& top, const Spread& bottom,
                             const Spread& weights, Neighbours row, int i) {
  const F32 a = Load<F32>(top.left + i);
  const F32 c = Load<F32>(bottom.left + i);
  const float v0 = row.low_weight;
  const float v1 = row.high_weight;
  if constexpr (kMethod == Method::kDifferences) return a + (c - a) * v1;
  const F32 b = Load<F32>(top.right + i);
  const F32 d = Load<F32>(bottom.right + i);
  const F32 u0 = Load<F32>(weights.left + i);
  const F32 u1 = Load<F32>(weights.right + i);
  if constexpr (kMethod == Method::kChained) {
    return a * v0 * u0 + c * v1 * u0 + b * v0 * u1 + d * v1 * u1;
  }
  return u0 * v0 * a + u1 * v0 * b + u0 * v1 * c + u1 * v1 * d;
}

// Calls `function(first, count)` for each vector. All counts but the last are a
// constant, which makes their stores plain ones.
template <typename Function>
QCONV_INLINE void ForEachVector(int elements, Function function) {
  int i = 0;
  for (; i + kLanes <= elements; i += kLanes) function(i, kLanes);
  if (i < elements) function(i, elements - i);
}

template <Method kMethod>
void BlendRow(const BilinearJob& job, const Spread& top, const Spread& bottom,
              const Spread& weights, Neighbours row, uint8_t* output) {
  const DataType type = job.layer->type;
  if (IsFloat(type)) {
    const int64_t bytes = ElementBytes(type);
    ForEachVector(job.elements, [&](int i, int count) {
      StoreFloats<Simd>(BlendFloats<kMethod>(top, bottom, weights, row, i),
                        type, count, output + i * bytes);
    });
    return;
  }
  const ByteRange range =
      ByteRangeOf({job.layer->zero_point, Lowest(type), Highest(type)});
  const auto positive = Splat<I32>(job.rounding.positive);
  const auto negative = Splat<I32>(job.rounding.negative);
  const float scale = job.layer->scale;
  ForEachVector(job.elements, [&](int i, int count) {
    I32 results[1][1];
    if constexpr (kMethod == Method::kFixedPoint) {
      const I32 above = Load<I32>(top.left + i);
      const I32 sum =
          (above << kBlendBits) + (Load<I32>(bottom.left + i) - above) *
                                      static_cast<int32_t>(row.high_weight);
      results[0][0] = (sum + (sum < 0 ? negative : positive)) >> 2 * kBlendBits;
    } else {
      const F32 sum = BlendFloats<kMethod>(top, bottom, weights, row, i);
      if constexpr (kMethod == Method::kDequantized) {
        results[0][0] = Simd::RoundToInt(ClampFar(sum / scale));
      } else {
        results[0][0] =
            Convert<I32>(kMethod == Method::kChained ? sum + 0.5F : sum);
      }
    }
    Simd::StoreBytes(results, range, count, {output + i});
  });
}

template <Method kMethod>
[[gnu::flatten]] void ResizeBy(const BilinearJob& job) {
  Spread weights;
  Fill(job, weights, [](int64_t /*pixel*/, float weight, int /*channel*/) {
    return Splat<F32>(weight);
  });
  // The two rows of a blend are the same or adjacent, so an even and an odd one
  // are enough.
  Spread spreads[2];
  int32_t held[2] = {-1, -1};
  for (int y = 0; y < job.row_count; ++y) {
    const Neighbours row = job.rows[y];
    for (int32_t source = row.low; source <= row.high; ++source) {
      if (held[source % 2] == source) continue;
      SpreadRow<kMethod>(job, source, weights, spreads[source % 2]);
      held[source % 2] = source;
    }
    BlendRow<kMethod>(job, spreads[row.low % 2], spreads[row.high % 2], weights,
                      row, job.output + y * job.output_step);
  }
}

void ResizeBlock(const BilinearJob& job) {
  switch (job.layer->method) {
    case Method::kProducts:
      return ResizeBy<Method::kProducts>(job);
    case Method::kDequantized:
      return ResizeBy<Method::kDequantized>(job);
    case Method::kChained:
      return ResizeBy<Method::kChained>(job);
    case Method::kDifferences:
      return ResizeBy<Method::kDifferences>(job);
    case Method::kFixedPoint:
      return ResizeBy<Method::kFixedPoint>(job);
  }
}

}  // namespace

template <>
BilinearKernels BuiltKernels<BilinearKernels, kVectorSet>() {
  return {ResizeBlock};
}

}  // namespace qconv::cpu
