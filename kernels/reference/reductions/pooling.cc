// Pooling and Mean, of reductions.h.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <vector>

#include "kernels/layers/reduction_terms.h"
#include "kernels/reference/elements.h"
#include "kernels/reference/output_stage.h"
#include "kernels/reference/reductions.h"

namespace qconv::reference {
namespace {

using Method = Reducer::Method;

// Takes the input elements of one output element, in order.
class Reduction {
 public:
  explicit Reduction(const Reducer& reducer) : reducer_(reducer) {}

  void Take(float element) {
    largest_ = std::max(largest_, element);
    if (IsFloat(reducer_.type)) {
      real_sum_ += element;
    } else {
      const int steps = static_cast<int>(element) - reducer_.input_zero_point;
      steps_ += steps;
      real_sum_ += static_cast<float>(steps) * reducer_.input_scale;
    }
  }

  // `count` includes any padded taps, which are real zeros.
  void Store(int64_t count, uint8_t* output, int64_t index) const {
    const Divisor divisor = DivisorOf(reducer_, count);
    const float average = real_sum_ / static_cast<float>(divisor.count);
    if (Is8Bit(reducer_.type)) {
      output[index] = Byte(divisor, average);
      return;
    }
    const float value = reducer_.method == Method::kMax ? largest_ : average;
    StoreFloat(reducer_.type, Activate(reducer_.activation, value), output,
               index);
  }

 private:
  uint8_t Byte(const Divisor& divisor, float average) const {
    const OutputRange& range = reducer_.range;
    const OutputRange bounds = {0, range.min, range.max};
    const auto clamp = [&](int64_t value) {
      return static_cast<uint8_t>(
          std::clamp<int64_t>(value, range.min, range.max));
    };
    const int64_t sum = steps_ + divisor.count * reducer_.input_zero_point;
    switch (reducer_.method) {
      case Method::kDequantized:
        return RoundToByte(average / reducer_.output_scale, range);
      case Method::kDequantizedAffine:
        return RoundToByte(average / reducer_.output_scale +
                               static_cast<float>(range.zero_point),
                           bounds);
      case Method::kQuotient: {
        const int64_t magnitude =
            (std::abs(sum) + divisor.count / 2) / divisor.count;
        return clamp(sum < 0 ? -magnitude : magnitude);
      }
      case Method::kFloatScale:
        return RoundToByte(static_cast<float>(steps_) * divisor.scale, range);
      case Method::kFloatAffine:
        return RoundToByte(
            static_cast<float>(sum) * divisor.scale + divisor.offset, bounds);
      case Method::kFixedPoint:
        return clamp(ScaleGemmlowp(steps_, divisor.multiplier, divisor.shift) +
                     range.zero_point);
      case Method::kMax:
      case Method::kFloat:
        break;
    }
    return RoundToByte(largest_, bounds);
  }

  const Reducer& reducer_;
  float largest_ = -std::numeric_limits<float>::infinity();
  float real_sum_ = 0;
  // The sum of 8-bit elements less their zero point.
  int64_t steps_ = 0;
};

// The taps of one output position along one axis.
struct AxisTaps {
  std::vector<int64_t> on_image;
  int64_t counted = 0;
};

AxisTaps TapsOf(const Pooling& layer, const WindowAxis& axis, int64_t output,
                int pad, int64_t input_size) {
  const CountedSpan span = CountedSpanOf(layer, axis, input_size);
  AxisTaps taps;
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    const int64_t at = output * axis.stride + tap * axis.dilation - pad;
    if (at >= 0 && at < input_size) taps.on_image.push_back(at);
    if (at >= span.first && at < span.end) ++taps.counted;
  }
  return taps;
}

}  // namespace

void RunLayer(const Pooling& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const Reducer reducer = ReducerAt(layer, geometry);
  const auto [height, width, channels] = geometry.input;
  for (int64_t pixel = 0; pixel < geometry.output.pixels(); ++pixel) {
    const AxisTaps rows = TapsOf(layer, layer.y, pixel / geometry.output.width,
                                 geometry.pad_top, height);
    const AxisTaps columns =
        TapsOf(layer, layer.x, pixel % geometry.output.width, geometry.pad_left,
               width);
    for (int64_t c = 0; c < channels; ++c) {
      Reduction reduction(reducer);
      for (const int64_t y : rows.on_image) {
        for (const int64_t x : columns.on_image) {
          reduction.Take(LoadNumber(reducer.type, inputs[0],
                                    (y * width + x) * channels + c));
        }
      }
      reduction.Store(rows.counted * columns.counted, output,
                      pixel * channels + c);
    }
  }
}

void RunLayer(const Mean& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const auto [outputs, taps] = LoopsOf(layer, geometry.input);
  const int64_t count = CountOf(taps);
  for (int64_t i = 0; i < geometry.output.elements(); ++i) {
    const int64_t first = OffsetOf(outputs, i);
    Reduction reduction(layer.reducer);
    for (int64_t tap = 0; tap < count; ++tap) {
      reduction.Take(LoadNumber(layer.reducer.type, inputs[0],
                                first + OffsetOf(taps, tap)));
    }
    reduction.Store(count, output, i);
  }
}

}  // namespace qconv::reference
