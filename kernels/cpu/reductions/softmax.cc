// SoftmaxKernels. Each pixel needs its largest element, the sum of its
// exponentials, and their quotients.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/reductions/pixel_block.h"
#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/activation.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/fixed_softmax.h"

namespace qconv::cpu {
namespace {

using Simd = NativeSimd;
using I32 = Simd::I32;
using F32 = Simd::F32;
using Block = PixelBlock<Simd>;
constexpr int kLanes = Simd::kLanes;

// Combines all the lanes.
template <int kStep = kLanes / 2, typename V, typename Combine>
QCONV_INLINE auto Fold(V values, Combine combine) {
  if constexpr (kStep == 0) {
    return +values[0];
  } else {
    const V others = [&]<size_t... kLane>(std::index_sequence<kLane...>) {
      return __builtin_shufflevector(values, values, (kLane ^ kStep)...);
    }(std::make_index_sequence<kLanes>());
    return Fold<kStep / 2>(combine(values, others), combine);
  }
}

// The first `count` elements, and `filler` in the other lanes.
template <typename V, typename Element>
QCONV_INLINE V FirstOr(const void* values, int count, Element filler) {
  I32 lanes;
  for (int i = 0; i < kLanes; ++i) lanes[i] = i;
  return lanes < count ? Load<V>(values) : Splat<V>(filler);
}

// NaN counts as infinity.
QCONV_INLINE float Largest(const float* values, int count) {
  constexpr float kInfinity = __builtin_inff();
  auto largest = Splat<F32>(-kInfinity);
  for (int i = 0; i < count; i += kLanes) {
    const F32 next = FirstOr<F32>(values + i, count - i, -kInfinity);
    largest = Max(largest, next < kInfinity ? next : Splat<F32>(kInfinity));
  }
  return Fold(largest, [](F32 a, F32 b) { return Max(a, b); });
}

// Of terms from 0 to 1, each cut to 40 fractional bits.
QCONV_INLINE float ExactSum(const float* terms, int count) {
  // The sums of so many fit 32 bits.
  constexpr int kRun = 1024;
  const auto add = [](I32 a, I32 b) { return a + b; };
  int64_t sum = 0;
  for (int first = 0; first < count; first += kRun) {
    I32 highs = {};
    I32 lows = {};
    for (int i = first; i < Min(first + kRun, count); i += kLanes) {
      const F32 raised = FirstOr<F32>(terms + i, count - i, 0.F) * 0x1p20F;
      const I32 whole = Convert<I32>(raised);
      highs += whole;
      lows += Convert<I32>((raised - Convert<F32>(whole)) * 0x1p20F);
    }
    sum += (int64_t{Fold(highs, add)} << 20) + Fold(lows, add);
  }
  return static_cast<float>(sum) * 0x1p-40F;
}

void RunOnFloats(const Softmax& layer, const Block block) {
  const DataType input_type = layer.input_type;
  const DataType output_type = layer.output_type;
  const float beta = layer.factor;
  const int64_t channels = block.channels;
  block.ForEachVector([&](int64_t i, int count) {
    Store(LoadFloats<Simd>(block.input + i * ElementBytes(input_type),
                           input_type, count),
          block.first + i);
  });
  bool is_finite[PixelsJob::kBlockPixels];
  for (int p = 0; p < block.pixels; ++p) {
    const float largest = Largest(block.first + p * channels, block.channels);
    is_finite[p] = !__builtin_isinf(largest);
    block.ForEachVectorOf(p, [&](int64_t i, int) {
      Store(Load<F32>(block.first + i) - largest, block.second + i);
    });
  }
  block.ForEachVector([&](int64_t i, int) {
    const F32 logit = Load<F32>(block.second + i) * beta;
    Store(logit < -87.F ? F32{} : Exp<Simd>(logit), block.first + i);
  });
  for (int p = 0; p < block.pixels; ++p) {
    if (!is_finite[p]) [[unlikely]] {
      block.ForEachVectorOf(p, [&](int64_t i, int) {
        Store(Splat<F32>(__builtin_nanf("")), block.second + i);
      });
      continue;
    }
    const float reciprocal =
        1 / ExactSum(block.first + p * channels, block.channels);
    block.ForEachVectorOf(p, [&](int64_t i, int) {
      Store(Load<F32>(block.first + i) * reciprocal, block.second + i);
    });
  }
  block.ForEachVector([&](int64_t i, int count) {
    StoreFloats<Simd>(Load<F32>(block.second + i), output_type, count,
                      block.output + i * ElementBytes(output_type));
  });
}

// Fills `block.first` with the entries of `table` at each 8-bit element's
// distance from its pixel's largest, and `sums` with those of `term(entry)`,
// added in order.
template <typename Entry, typename Sum, typename Term>
QCONV_INLINE void LookUp(const Softmax& layer, const Block& block,
                         const Entry* table, Term term, Sum* sums) {
  const int sign = SignFlip(layer.input_type);
  // The input is read once, as a client may be changing it in shared memory.
  block.ForEachVector([&](int64_t i, int count) {
    Store(As<I32>(Simd::LoadBytesAsLanes(block.input + i, count)) ^ sign,
          block.second + i);
  });
  for (int p = 0; p < block.pixels; ++p) {
    I32 codes = {};
    block.ForEachVectorOf(p, [&](int64_t i, int channel) {
      codes = Max(codes,
                  FirstOr<I32>(block.second + i, block.channels - channel, 0));
    });
    const Entry* const last =
        table + Fold(codes, [](I32 a, I32 b) { return Max(a, b); });
    const int64_t first = int64_t{p} * block.channels;
    Sum sum = 0;
    for (int64_t i = first; i < first + block.channels; ++i) {
      const Entry entry = last[-Load<int32_t>(block.second + i)];
      Store(entry, block.first + i);
      sum += term(entry);
    }
    sums[p] = sum;
  }
}

// `steps_at(index)` gives a vector of outputs less their zero point.
template <typename StepsAt>
QCONV_INLINE void WriteBytes(const Softmax& layer, const Block& block,
                             StepsAt steps_at) {
  const ByteRange range = ByteRangeOf(layer.range);
  block.ForEachVector([&](int64_t i, int count) {
    const I32 steps[1][1] = {{steps_at(i)}};
    Simd::StoreBytes(steps, range, count, {block.output + i});
  });
}

void RunOnTable(const SoftmaxJob& job, const Block block) {
  float sums[PixelsJob::kBlockPixels];
  LookUp(*job.layer, block, job.exponentials, [](float t) { return t; }, sums);
  for (int p = 0; p < block.pixels; ++p) {
    block.ForEachVectorOf(p, [&](int64_t i, int) {
      Store(Splat<F32>(sums[p]), block.second + i);
    });
  }
  const float factor = job.layer->factor;
  const bool divides = job.layer->method == Softmax::Method::kQuotient;
  WriteBytes(*job.layer, block, [&](int64_t i) {
    const auto entries = Load<F32>(block.first + i);
    const auto sum = Load<F32>(block.second + i);
    if (divides) return Simd::RoundToInt(ClampFar(entries * factor / sum));
    return (Convert<I32>(ClampFar(entries * (1 / (sum * factor))) * 2) + 1) >>
           1;
  });
}

void RunInFixedPoint(const SoftmaxJob& job, const Block block) {
  int64_t sums[PixelsJob::kBlockPixels];
  LookUp(
      *job.layer, block, job.fixed_exponentials,
      [](int32_t t) { return FixedTerm(t); }, sums);
  FixedReciprocal reciprocals[PixelsJob::kBlockPixels];
  for (int p = 0; p < block.pixels; ++p) {
    reciprocals[p] = FixedReciprocal::Of(sums[p]);
  }
  for (int64_t p = 0, i = 0; p < block.pixels; ++p) {
    const FixedReciprocal reciprocal = reciprocals[p];
    for (int c = 0; c < block.channels; ++c, ++i)
      Store(reciprocal.Times(Load<int32_t>(block.first + i)), block.second + i);
  }
  WriteBytes(*job.layer, block,
             [&](int64_t i) { return Load<I32>(block.second + i); });
}

void RunPixels(const SoftmaxJob& job) {
  const Softmax& layer = *job.layer;
  ForEachBlock<Simd>(
      job, layer.input_type, layer.output_type, [&](const Block& block) {
        if (layer.method == Softmax::Method::kFloat) {
          RunOnFloats(layer, block);
        } else if (layer.method == Softmax::Method::kFixedPoint) {
          RunInFixedPoint(job, block);
        } else {
          RunOnTable(job, block);
        }
      });
}

}  // namespace

template <>
SoftmaxKernels BuiltKernels<SoftmaxKernels, kVectorSet>() {
  return {RunPixels};
}

}  // namespace qconv::cpu
