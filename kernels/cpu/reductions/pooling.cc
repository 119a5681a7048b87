// PoolingKernels. Lanes are channels, so each takes its taps in the
// reference's order.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/cpu/conv/general_epilogue.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/activation.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

using Simd = NativeSimd;
using I32 = Simd::I32;
using F32 = Simd::F32;
using Method = Reducer::Method;
constexpr int kLanes = Simd::kLanes;

// The largest of 8-bit elements, kWidth channels at a time. The last vector of
// a pixel overlaps the one before. kSide is 0, or the side of a square window,
// which is then unrolled.
template <typename Byte, int kWidth, int kSide>
void MaxOfBytes(const PoolingJob job) {
  if constexpr (kWidth > 1) {
    if (job.channels.count < kWidth) {
      return MaxOfBytes<Byte, (kWidth > 16 ? kWidth / 2 : kWidth / 4),
                        (kWidth > 16 ? kSide : 0)>(job);
    }
  }
  using Bytes = Vector<Byte, kWidth>;
  const auto low = Splat<Bytes>(static_cast<Byte>(job.reducer->range.min));
  const auto high = Splat<Bytes>(static_cast<Byte>(job.reducer->range.max));
  const Loop rows = job.taps[kMaxLoops - 2];
  const Loop columns = job.taps[kMaxLoops - 1];
  for (int64_t pixel = 0; pixel < job.pixels.count; ++pixel) {
    for (int64_t next = 0; next < job.channels.count; next += kWidth) {
      const int64_t channel = Min(next, job.channels.count - kWidth);
      const uint8_t* const first =
          job.input + pixel * job.pixels.step + channel;
      Bytes largest = low;
      for (int64_t y = 0; y < (kSide > 0 ? kSide : rows.count); ++y) {
        for (int64_t x = 0; x < (kSide > 0 ? kSide : columns.count); ++x) {
          largest = Max(largest,
                        Load<Bytes>(first + y * rows.step + x * columns.step));
        }
      }
      Store(Min(largest, high), job.output + pixel * job.output_step + channel);
    }
  }
}

template <typename Byte>
void MaxOfBytes(const PoolingJob& job) {
  const int64_t side = job.taps[kMaxLoops - 1].count;
  const bool square = job.taps[kMaxLoops - 2].count == side;
  if (square && side == 3) return MaxOfBytes<Byte, Simd::kBytes, 3>(job);
  if (square && side == 2) return MaxOfBytes<Byte, Simd::kBytes, 2>(job);
  MaxOfBytes<Byte, Simd::kBytes, 0>(job);
}

// Where each lane of a vector reads.
using Lanes = const uint8_t* [kLanes];

template <typename V, typename Element>
QCONV_INLINE V Gather(const Lanes& firsts, int64_t index) {
  return [&]<size_t... kLane>(std::index_sequence<kLane...>) {
    return V{Load<Element>(firsts[kLane] + index * sizeof(Element))...};
  }(std::make_index_sequence<kLanes>());
}

// Alternates the lanes of `even` and `odd`, from lane kFirst.
template <size_t kFirst, typename V, size_t... kLane>
QCONV_INLINE I32 Zip(V even, V odd, std::index_sequence<kLane...> /*lanes*/) {
  constexpr size_t kSize = sizeof(V) / sizeof(even[0]);
  return Convert<I32>(__builtin_shufflevector(
      even, odd, (kFirst + kLane / 2 + kLane % 2 * kSize)...));
}

// Each of the next classes is a way to reduce vectors of channels. It has a
// State that begins as Start(), Takes `count` elements of each tap, and
// Finishes them into the output. TakeApart is for lanes that lie apart: it
// takes the `taps` from each of their `firsts`.

template <bool kMax>
class OnFloats {
 public:
  using State = F32;

  explicit OnFloats(const PoolingJob& job)
      : type_(job.reducer->type),
        activation_(job.reducer->activation),
        divisor_(static_cast<float>(job.divisor.count)) {}

  QCONV_INLINE int element_bytes() const {
    return type_ == DataType::kFloat16 ? 2 : 4;
  }
  QCONV_INLINE static F32 Start() {
    return Splat<F32>(kMax ? -__builtin_inff() : 0.F);
  }
  QCONV_INLINE F32 Take(F32 state, const uint8_t* tap, int count) const {
    return With(state, LoadFloats<Simd>(tap, type_, count));
  }
  QCONV_INLINE F32 TakeApart(F32 state, const Lanes& firsts, Loop taps) const {
    for (int64_t i = 0; i < taps.count; ++i) {
      state = With(state, type_ == DataType::kFloat16
                              ? Simd::FromHalves(Gather<Simd::Halves, uint16_t>(
                                    firsts, i * taps.step))
                              : Gather<F32, float>(firsts, i * taps.step));
    }
    return state;
  }
  void Finish(F32 state, int count, uint8_t* output) const {
    StoreFloats<Simd>(
        Activate<Simd>(kMax ? state : state / divisor_, activation_), type_,
        count, output);
  }

 private:
  QCONV_INLINE static F32 With(F32 state, F32 value) {
    return kMax ? Max(state, value) : state + value;
  }

  DataType type_;
  Activation activation_;
  float divisor_;
};

// Sums 8-bit elements as floats or as integers.
template <typename Sum>
class OnBytes {
 public:
  using State = Sum;

  explicit OnBytes(const PoolingJob& job)
      : reducer_(*job.reducer),
        divisor_(job.divisor),
        sign_(SignFlip(reducer_.type)) {
    for (const Loop& loop : job.taps) taps_ *= static_cast<int>(loop.count);
  }

  QCONV_INLINE static int element_bytes() { return 1; }
  QCONV_INLINE static Sum Start() { return Sum{}; }
  QCONV_INLINE Sum Take(Sum sum, const uint8_t* tap, int count) const {
    return With(sum, As<I32>(Simd::LoadBytesAsLanes(tap, count)));
  }
  QCONV_INLINE Sum TakeApart(Sum sum, const Lanes& firsts, Loop taps) const {
    if constexpr (std::is_same_v<Sum, I32>) {
      // Integers may be added in any order, so adjacent taps fill vectors.
      if (taps.step == 1 && taps.count >= 16) {
        const auto sign = static_cast<uint8_t>(sign_);
        for (int lane = 0; lane < kLanes; ++lane) {
          int total = 0;
          for (int64_t i = 0; i < taps.count; ++i)
            total += static_cast<uint8_t>(firsts[lane][i] ^ sign);
          sum[lane] += total;
        }
        return sum;
      }
    }
    for (int64_t i = 0; i < taps.count; ++i)
      sum = With(sum, Gather<I32, uint8_t>(firsts, i * taps.step));
    return sum;
  }
  // Takes whole vectors at each of `taps`, two channels to a 16-bit lane: the
  // sum of such lanes and that of their upper bytes give both.
  template <int kVectors>
  QCONV_INLINE void TakeRun(I32 (&sums)[kVectors], const uint8_t* tap,
                            Loop taps) const {
    using Pairs = Vector<uint16_t, kVectors * kLanes / 2>;
    // The sum of so many bytes fits 16 bits.
    constexpr int64_t kMostTaps = 257;
    const auto signs = Splat<Pairs>(static_cast<uint16_t>(sign_ * 0x101));
    for (int64_t left = taps.count; left > 0; left -= kMostTaps) {
      Pairs wholes = {};
      Pairs uppers = {};
      for (int64_t i = Min(left, kMostTaps); i > 0; --i, tap += taps.step) {
        const Pairs pairs = Load<Pairs>(tap) ^ signs;
        wholes += pairs;
        uppers += pairs >> 8;
      }
      const Pairs lowers = wholes - (uppers << 8);
      [&]<size_t... kV>(std::index_sequence<kV...>) QCONV_INLINE_LAMBDA {
        ((sums[kV] += Zip<kV * kLanes / 2>(lowers, uppers,
                                           std::make_index_sequence<kLanes>())),
         ...);
      }(std::make_index_sequence<kVectors>());
    }
  }
  void Finish(Sum sum, int count, uint8_t* output) const {
    const I32 steps[1][1] = {{Steps(sum)}};
    Simd::StoreBytes(steps, ByteRangeOf(reducer_.range), count, {output});
  }

 private:
  QCONV_INLINE Sum With(Sum sum, I32 bytes) const {
    const I32 raised = bytes ^ sign_;
    if constexpr (std::is_same_v<Sum, I32>) {
      return sum + raised;
    } else {
      return sum +
             Convert<F32>(raised - raised_zero_point()) * reducer_.input_scale;
    }
  }

  QCONV_INLINE int raised_zero_point() const {
    return reducer_.input_zero_point + sign_;
  }

  QCONV_INLINE static I32 Round(F32 value) {
    return Simd::RoundToInt(ClampFar(value));
  }

  // These give the output less its zero point.

  QCONV_INLINE I32 Steps(F32 sum) const {
    const F32 steps =
        sum / static_cast<float>(divisor_.count) / reducer_.output_scale;
    const int zero_point = reducer_.range.zero_point;
    if (reducer_.method == Method::kDequantized) return Round(steps);
    return Round(steps + static_cast<float>(zero_point)) - zero_point;
  }

  QCONV_INLINE I32 Steps(I32 raised_sum) const {
    const auto count = static_cast<int>(divisor_.count);
    const I32 steps = raised_sum - taps_ * raised_zero_point();
    const I32 sum = steps + count * reducer_.input_zero_point;
    const int zero_point = reducer_.range.zero_point;
    switch (reducer_.method) {
      case Method::kFloatScale:
        return Round(Convert<F32>(steps) * divisor_.scale);
      case Method::kFloatAffine:
        return Round(Convert<F32>(sum) * divisor_.scale + divisor_.offset) -
               zero_point;
      case Method::kFixedPoint:
        return ScaleInFixedPoint(steps);
      default:
        return DivideToNearest(sum, count) - zero_point;
    }
  }

  // With ties away from zero. The quotient is below 2^8, so a float is within
  // one of it, and the remainder tells which way.
  QCONV_INLINE static I32 DivideToNearest(I32 sum, int count) {
    const I32 dividend = Max(sum, -sum) + count / 2;
    I32 quotient =
        Convert<I32>(Convert<F32>(dividend) * (1 / static_cast<float>(count)));
    const I32 remainder = dividend - quotient * count;
    quotient += (remainder < 0) - (remainder >= count);
    return sum < 0 ? -quotient : quotient;
  }

  QCONV_INLINE I32 ScaleInFixedPoint(I32 steps) const {
    const int left = Max(divisor_.shift, 0);
    const int right = left - divisor_.shift;
    const int64_t half = int64_t{1} << right >> 1;
    for (int i = 0; i < kLanes; ++i) {
      const int64_t raised =
          Min(Max(int64_t{steps[i]} << left, int64_t{INT32_MIN}),
              int64_t{INT32_MAX});
      const int64_t high = (raised * divisor_.multiplier + (1 << 30)) >> 31;
      steps[i] = static_cast<int32_t>(
          (high + half - (high < 0 && right > 0 ? 1 : 0)) >> right);
    }
    return Clamp(steps, -kFar, kFar);
  }

  Reducer reducer_;
  Divisor divisor_;
  int sign_;
  int taps_ = 1;
};

// Reduces kVectors vectors of `count` channels each, which are adjacent in the
// input unless kGathers.
template <int kVectors, bool kGathers, typename Way>
QCONV_INLINE void ReduceVectors(const Way& way, const PoolingJob& job,
                                const uint8_t* input, int count,
                                uint8_t* output) {
  const int64_t bytes = way.element_bytes();
  typename Way::State states[kVectors];
  QCONV_UNROLL for (auto& state : states) state = Way::Start();
  const auto& [first, second, rows, columns] = job.taps;
  for (int64_t i = 0; i < first.count; ++i) {
    for (int64_t j = 0; j < second.count; ++j) {
      for (int64_t y = 0; y < rows.count; ++y) {
        const int64_t row = i * first.step + j * second.step + y * rows.step;
        if constexpr (kGathers) {
          Lanes firsts;
          QCONV_UNROLL for (int lane = 0; lane < kLanes; ++lane) {
            firsts[lane] =
                input +
                (row + Min(lane, count - 1) * job.channels.step) * bytes;
          }
          states[0] = way.TakeApart(states[0], firsts, columns);
          continue;
        }
        if constexpr (kVectors > 1 && std::is_same_v<Way, OnBytes<I32>>) {
          // Fewer taps would not repay putting the sums in order.
          if (columns.count >= 12) {
            way.TakeRun(states, input + row, columns);
            continue;
          }
        }
        for (int64_t x = 0; x < columns.count; ++x) {
          const uint8_t* const tap = input + (row + x * columns.step) * bytes;
          QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
            states[v] = way.Take(states[v], tap + bytes * v * kLanes, count);
          }
        }
      }
    }
  }
  QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
    way.Finish(states[v], count, output + bytes * v * kLanes);
  }
}

template <typename Way>
void Reduce(const PoolingJob& job) {
  const Way way(job);
  const int64_t bytes = way.element_bytes();
  const auto [channels, channel_step] = job.channels;
  for (int64_t pixel = 0; pixel < job.pixels.count; ++pixel) {
    for (int64_t channel = 0; channel < channels;) {
      // Four sums hide the latency of a float addition.
      int vectors = channel_step > 1 ? 1 : 4;
      while (vectors > 1 && (vectors * kLanes > channels ||
                             vectors * kLanes >= 2 * (channels - channel))) {
        vectors /= 2;
      }
      // The last vectors overlap those before.
      const auto count = Min<int64_t>(channels, int64_t{vectors} * kLanes);
      channel = Min(channel, channels - count);
      const uint8_t* const input =
          job.input +
          (pixel * job.pixels.step + channel * channel_step) * bytes;
      uint8_t* const output =
          job.output + (pixel * job.output_step + channel) * bytes;
      if (channel_step > 1) {
        ReduceVectors<1, true>(way, job, input, count, output);
      } else if (vectors == 4) {
        ReduceVectors<4, false>(way, job, input, kLanes, output);
      } else if (vectors == 2) {
        ReduceVectors<2, false>(way, job, input, kLanes, output);
      } else {
        ReduceVectors<1, false>(way, job, input, count, output);
      }
      channel += count;
    }
  }
}

// Carries a window's sum from pixel to pixel, so that the time follows the
// window's height rather than its area.
void SlideSums(const PoolingJob& job) {
  const OnBytes<I32> way(job);
  const Loop rows = job.taps[kMaxLoops - 2];
  const Loop columns = job.taps[kMaxLoops - 1];
  const int64_t kept = columns.count - job.slide;
  for (int64_t channel = 0; channel < job.channels.count; channel += kLanes) {
    const auto count =
        static_cast<int>(Min(job.channels.count - channel, int64_t{kLanes}));
    const auto sum_of = [&](int64_t first, int64_t width) {
      I32 sum = {};
      for (int64_t x = first; x < first + width; ++x) {
        const uint8_t* const top = job.input + channel + x * columns.step;
        for (int64_t y = 0; y < rows.count; ++y)
          sum = way.Take(sum, top + y * rows.step, count);
      }
      return sum;
    };
    I32 sum = sum_of(0, kept);
    for (int64_t pixel = 0; pixel < job.pixels.count; ++pixel) {
      sum += sum_of(pixel * job.slide + kept, job.slide);
      way.Finish(sum, count, job.output + pixel * job.output_step + channel);
      sum -= sum_of(pixel * job.slide, job.slide);
    }
  }
}

void Pool(const PoolingJob& given) {
  if (given.slide > 0) return SlideSums(given);
  PoolingJob job = given;
  // Pixels that follow each other on both sides are one long run of channels,
  // which fills every vector however few each has.
  if (job.channels.step == 1 && job.pixels.step == job.channels.count &&
      job.output_step == job.channels.count) {
    job.channels.count *= job.pixels.count;
    job.pixels.count = 1;
  }
  const DataType type = job.reducer->type;
  switch (job.reducer->method) {
    case Method::kMax:
      if (type == DataType::kInt8) return MaxOfBytes<int8_t>(job);
      if (type == DataType::kUint8) return MaxOfBytes<uint8_t>(job);
      return Reduce<OnFloats<true>>(job);
    case Method::kFloat:
      return Reduce<OnFloats<false>>(job);
    case Method::kDequantized:
    case Method::kDequantizedAffine:
      return Reduce<OnBytes<F32>>(job);
    default:
      return Reduce<OnBytes<I32>>(job);
  }
}

}  // namespace

template <>
PoolingKernels BuiltKernels<PoolingKernels, kVectorSet>() {
  return {Pool};
}

}  // namespace qconv::cpu
