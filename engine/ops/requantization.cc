#include "engine/ops/requantization.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "engine/tensor/errors.h"

namespace qconv {

FixedPoint ToFixedPoint(double factor) {
  int shift = 0;
  int64_t multiplier = std::llround(std::frexp(factor, &shift) * 0x1p31);
  if (multiplier > kMaxMultiplier) {
    multiplier /= 2;
    ++shift;
  }
  if (shift < kMinShift) return {0, 0};
  if (shift > kMaxShift) return {kMaxMultiplier, kMaxShift};
  return {static_cast<int32_t>(multiplier), shift};
}

absl::Status FoldActivation(std::string_view layer, float output_scale,
                            Requantization& stage) {
  const Activation activation = stage.activation;
  if (activation != Activation::kRelu && activation != Activation::kRelu6) {
    return absl::OkStatus();
  }
  OutputRange& range = stage.range;
  const auto quantize = [&](float steps) {
    return range.zero_point +
           static_cast<int>(std::round(std::min(steps, 256.F)));
  };
  if (range.max < range.zero_point) {
    return WrongField(absl::StrCat(layer, ".output.max"), range.max,
                      "at least the zero point, ", range.zero_point,
                      ", with activation ", Text(activation));
  }
  range.min = std::max(range.min, range.zero_point);
  if (activation == Activation::kRelu6) {
    const int six = quantize(6 / output_scale);
    if (range.min > six) {
      return WrongField(absl::StrCat(layer, ".output.min"), range.min,
                        "at most ", six,
                        ", which stands for 6, with activation RELU6");
    }
    range.max = std::min(range.max, six);
    if (stage.rounding == Rounding::kMegEngine) {
      // It also clamps before it multiplies by 1 / sy, which can round lower.
      range.max = std::clamp(quantize(6 * stage.inverse_output_scale),
                             range.min, range.max);
    }
  }
  stage.activation = Activation::kNone;
  return absl::OkStatus();
}

}  // namespace qconv
