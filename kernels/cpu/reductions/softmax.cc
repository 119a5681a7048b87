// SoftmaxKernels. Each pixel takes three passes: its largest element, the sum
// of its exponentials, and their quotients.

#include <cstdint>

#include "kernels/cpu/conv/general_epilogue.h"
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
constexpr int kLanes = Simd::kLanes;

void RunOnFloats(const SoftmaxJob& job, const uint8_t* input, uint8_t* output) {
  const DataType input_type = job.layer->input_type;
  const DataType output_type = job.layer->output_type;
  const float beta = job.layer->factor;
  const auto nothing = Splat<F32>(-__builtin_inff());
  I32 lanes;
  for (int i = 0; i < kLanes; ++i) lanes[i] = i;
  const auto load = [&](int channel) {
    const int count = Min(job.channels - channel, kLanes);
    const F32 values = LoadFloats<Simd>(
        input + int64_t{channel} * ElementBytes(input_type), input_type, count);
    return lanes < count ? values : nothing;
  };
  F32 lane_largest = nothing;
  for (int c = 0; c < job.channels; c += kLanes) {
    const F32 values = load(c);
    // NaN counts as infinity.
    lane_largest = Max(lane_largest, values < -nothing ? values : -nothing);
  }
  float largest = lane_largest[0];
  for (int i = 1; i < kLanes; ++i)
    largest = Max(largest, float{lane_largest[i]});
  const auto store = [&](auto result_at) {
    for (int c = 0; c < job.channels; c += kLanes) {
      StoreFloats<Simd>(result_at(c), output_type,
                        Min(job.channels - c, kLanes),
                        output + int64_t{c} * ElementBytes(output_type));
    }
  };
  if (__builtin_isinf(largest))
    return store([](int) { return Splat<F32>(__builtin_nanf("")); });

  const auto exponential = [&](int channel) {
    const F32 logit = (load(channel) - largest) * beta;
    return logit < -87.F ? F32{} : Exp<Simd>(logit);
  };
  // The sums of a block fit 32 bits.
  constexpr int kBlock = 1024 * kLanes;
  int64_t high = 0;
  int64_t low = 0;
  for (int first = 0; first < job.channels; first += kBlock) {
    I32 highs = {};
    I32 lows = {};
    for (int c = first; c < Min(first + kBlock, job.channels); c += kLanes) {
      const F32 raised = exponential(c) * 0x1p20F;
      const I32 whole = Convert<I32>(raised);
      highs += whole;
      lows += Convert<I32>((raised - Convert<F32>(whole)) * 0x1p20F);
    }
    for (int i = 0; i < kLanes; ++i) {
      high += highs[i];
      low += lows[i];
    }
  }
  const float reciprocal =
      1 / (static_cast<float>((high << 20) + low) * 0x1p-40F);
  store([&](int channel) { return exponential(channel) * reciprocal; });
}

// An 8-bit pixel, as distances from its largest element. A client may change an
// input in shared memory between the passes, so they are kept within a table.
class Distances {
 public:
  Distances(const SoftmaxJob& job, const uint8_t* input)
      : input_(input),
        channels_(job.channels),
        sign_(-Lowest(job.layer->input_type)) {
    uint8_t largest = 0;
    for (int c = 0; c < channels_; ++c)
      largest = Max<uint8_t>(largest, input[c] ^ sign_);
    largest_ = largest;
  }

  QCONV_INLINE int operator[](int channel) const {
    return (largest_ - (input_[channel] ^ sign_)) & 0xFF;
  }

  // Writes `steps(entries)` for each vector of the entries of `table`.
  template <typename T, typename Steps>
  QCONV_INLINE void Write(const T* table, Steps steps, const OutputRange& range,
                          uint8_t* output) const {
    const ByteRange bytes = ByteRangeOf(range);
    for (int c = 0; c < channels_; c += kLanes) {
      const int count = Min(channels_ - c, kLanes);
      const I32 distances =
          (largest_ -
           (As<I32>(Simd::LoadBytesAsLanes(input_ + c, count)) ^ sign_)) &
          0xFF;
      Vector<T, kLanes> entries;
      QCONV_UNROLL for (int i = 0; i < kLanes; ++i) entries[i] =
          table[distances[i]];
      const I32 results[1][1] = {{steps(entries)}};
      Simd::StoreBytes(results, bytes, count, {output + c});
    }
  }

 private:
  const uint8_t* input_;
  int channels_;
  // XOR with it makes an element unsigned.
  uint8_t sign_;
  int largest_ = 0;
};

void RunOnTable(const SoftmaxJob& job, const uint8_t* input, uint8_t* output) {
  const Distances distances(job, input);
  // The order of this sum is part of the result.
  float sum = 0;
  for (int c = 0; c < job.channels; ++c) sum += job.exponentials[distances[c]];
  const float factor = job.layer->factor;
  const bool divides = job.layer->method == Softmax::Method::kQuotient;
  const float reciprocal = 1 / (sum * factor);
  const auto steps = [&](F32 entries) {
    if (divides) return Simd::RoundToInt(ClampFar(entries * factor / sum));
    return (Convert<I32>(ClampFar(entries * reciprocal) * 2) + 1) >> 1;
  };
  distances.Write(job.exponentials, steps, job.layer->range, output);
}

void RunInFixedPoint(const SoftmaxJob& job, const uint8_t* input,
                     uint8_t* output) {
  const Distances distances(job, input);
  int64_t sum = 0;
  for (int c = 0; c < job.channels; ++c)
    sum += FixedTerm(job.fixed_exponentials[distances[c]]);
  // It is 0 only if the largest element has since been overwritten.
  const FixedReciprocal reciprocal = FixedReciprocal::Of(Max<int64_t>(sum, 1));
  const auto steps = [&](I32 entries) {
    for (int i = 0; i < kLanes; ++i) entries[i] = reciprocal.Times(entries[i]);
    return entries;
  };
  distances.Write(job.fixed_exponentials, steps, job.layer->range, output);
}

void RunPixels(const SoftmaxJob& job) {
  const Softmax& layer = *job.layer;
  for (int64_t pixel = 0; pixel < job.pixels; ++pixel) {
    const int64_t first = pixel * job.channels;
    const uint8_t* const input =
        job.input + first * ElementBytes(layer.input_type);
    uint8_t* const output =
        job.output + first * ElementBytes(layer.output_type);
    if (layer.method == Softmax::Method::kFloat) {
      RunOnFloats(job, input, output);
    } else if (layer.method == Softmax::Method::kFixedPoint) {
      RunInFixedPoint(job, input, output);
    } else {
      RunOnTable(job, input, output);
    }
  }
}

}  // namespace

template <>
SoftmaxKernels BuiltKernels<SoftmaxKernels, kVectorSet>() {
  return {RunPixels};
}

}  // namespace qconv::cpu
