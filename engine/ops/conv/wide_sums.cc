#include "engine/ops/conv/wide_sums.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <iterator>
#include <limits>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/conv/bias.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/shared_array.h"
#include "kernels/reference/output_stage.h"

namespace qconv {
namespace {

// A bias has at most so many bits, which leaves room in int64 for any dot
// product. Beside a larger one the dot product is far less than a step.
constexpr int kBiasBits = 62;

// The values from `low` to `high`.
struct Interval {
  bool FitsInt32() const {
    return std::in_range<int32_t>(low) && std::in_range<int32_t>(high);
  }
  Interval operator+(Interval other) const {
    return {low + other.low, high + other.high};
  }

  int64_t low = 0;
  int64_t high = 0;
};

// What some input makes of weight `index` of channel `c`.
Interval ProductInterval(const Int8Conv& conv, int c, int64_t index) {
  const int64_t weight =
      conv.weights[c * conv.shape.depth() + index] - conv.weight_zero_points[c];
  const int64_t a = weight * (Lowest(conv.input_type) - conv.input_zero_point);
  const int64_t b = weight * (Highest(conv.input_type) - conv.input_zero_point);
  return {std::min(a, b), std::max(a, b)};
}

Interval DotInterval(const Int8Conv& conv, int c) {
  Interval dot;
  for (int64_t i = 0; i < conv.shape.depth(); ++i) {
    dot = dot + ProductInterval(conv, c, i);
  }
  return dot;
}

template <typename T>
Interval BiasInterval(const Bias<T>& bias, int c) {
  const std::span<const T> values =
      bias.full.empty() ? std::span(bias.per_channel) : std::span(bias.full);
  Interval interval = {values[c], values[c]};
  for (size_t i = c; i < values.size(); i += bias.per_channel.size()) {
    interval.low = std::min<int64_t>(interval.low, values[i]);
    interval.high = std::max<int64_t>(interval.high, values[i]);
  }
  return interval;
}

// Whether some input takes a 32-bit sum of channel `c` out of int32.
bool CanWrap(const Int8Conv& conv, int c, Interval bias) {
  if (!bias.FitsInt32()) return true;
  // That rounding adds the bias in float.
  if (conv.requantization.rounding == Rounding::kMegEngine) bias = {};
  // Nearly every layer passes without a look at its weights.
  const int64_t bound = conv.shape.depth() * 255 * 255;
  return !(bias + Interval{-bound, bound}).FitsInt32() &&
         !(bias + DotInterval(conv, c)).FitsInt32();
}

absl::Status CheckWideBias(const ConvSpec& spec, int channels) {
  const std::vector<double>& values = spec.wide_bias;
  if (values.empty()) return absl::OkStatus();
  if (spec.bias || spec.wrap_sums) {
    return WrongField("conv.wide_bias", "set", "none with conv.",
                      spec.bias ? "bias" : "wrap_sums");
  }
  if (std::ssize(values) != channels) {
    return WrongField("the size of conv.wide_bias", values.size(),
                      "one value for each of the ", channels, " channels");
  }
  for (int c = 0; c < channels; ++c) {
    if (std::isfinite(values[c]) && values[c] == std::floor(values[c]))
      continue;
    return WrongField(absl::StrCat("conv.wide_bias[", c, "]"), values[c],
                      "a whole number");
  }
  return absl::OkStatus();
}

// How often channel `c`'s bias is halved, and its factor doubled, to fit.
int HalvingsOf(const ConvSpec& spec, int c) {
  if (spec.wide_bias.empty() || spec.wide_bias[c] == 0) return 0;
  return std::max(std::ilogb(spec.wide_bias[c]) + 1 - kBiasBits, 0);
}

int64_t WideBiasOf(const ConvSpec& spec, int c) {
  return static_cast<int64_t>(
      std::ldexp(spec.wide_bias[c], -HalvingsOf(spec, c)));
}

// Requantization::scales for a sum of channel `c` outside int32.
float WideScaleOf(const ConvSpec& spec, const TensorInfo& input,
                  const Int8Conv& conv, int c) {
  const Requantization& stage = conv.requantization;
  const int halvings = HalvingsOf(spec, c);
  if (!stage.scales.empty() && halvings == 0) return stage.scales[c];
  double factor = double{input.quantization.scale()} *
                  spec.weights->info.quantization.scale(c);
  if (!spec.multipliers.empty()) {
    factor = std::ldexp(stage.multipliers[c], stage.shifts[c] - 31);
  } else if (stage.rounding != Rounding::kMegEngine) {
    factor /= spec.output.quantization.scale();
  }
  return static_cast<float>(std::min<double>(
      std::ldexp(factor, halvings), std::numeric_limits<float>::max()));
}

// The index of each weight of channel `c` that starts a new part, so that no
// part's dot product can wrap. The last entry is the depth.
std::vector<int64_t> PartEnds(const Int8Conv& conv, int c) {
  // No product of two differences of bytes reaches 2^17.
  if (conv.shape.depth() < 1 << 14) return {conv.shape.depth()};
  std::vector<int64_t> ends;
  Interval dot;
  for (int64_t i = 0; i < conv.shape.depth(); ++i) {
    const Interval product = ProductInterval(conv, c, i);
    if (!(dot + product).FitsInt32()) {
      ends.push_back(i);
      dot = {};
    }
    dot = dot + product;
  }
  ends.push_back(conv.shape.depth());
  return ends;
}

// Gives `conv` an output channel for each part of each channel's weights, and
// returns how many parts that is.
absl::StatusOr<int> SplitIntoParts(Int8Conv& conv, ModelBudget& budget) {
  const int channels = conv.shape.output_channels();
  const int64_t depth = conv.shape.depth();
  int64_t parts = 1;
  for (int c = 0; c < channels; ++c) {
    parts = std::max(parts, std::ssize(PartEnds(conv, c)));
  }
  if (parts == 1) return 1;
  QCONV_RETURN_IF_ERROR(budget.Reserve(
      SaturatingProduct({parts, channels, depth + 8}), "conv.weights"));
  std::vector<int8_t> weights;
  std::vector<int32_t> zero_points;
  for (int c = 0; c < channels; ++c) {
    const int32_t zero_point = conv.weight_zero_points[c];
    zero_points.insert(zero_points.end(), parts, zero_point);
    weights.insert(weights.end(), parts * depth,
                   static_cast<int8_t>(zero_point));
    int64_t part = c * parts;
    int64_t first = 0;
    for (const int64_t end : PartEnds(conv, c)) {
      std::copy_n(&conv.weights[c * depth + first], end - first,
                  &weights[part++ * depth + first]);
      first = end;
    }
  }
  conv.weights = SharedArray(std::move(weights));
  conv.weight_zero_points = std::move(zero_points);
  conv.shape.group_outputs *= static_cast<int>(parts);
  return static_cast<int>(parts);
}

// Reads the byte that `store` writes as a number of `type`.
template <typename Store>
int ByteOf(DataType type, Store store) {
  uint8_t byte = 0;
  store(&byte);
  return type == DataType::kInt8 ? static_cast<int8_t>(byte) : byte;
}

// The first of `values` for which the rising `output` reaches `level`, or the
// one past the last.
template <typename Output>
int64_t FirstReaching(Interval values, int level, Output output) {
  return *std::ranges::partition_point(
      std::views::iota(values.low, values.high + 1),
      [&](int64_t value) { return output(value) < level; });
}

void SetFactor(Requantization& stage, int c, double factor) {
  if (IsFixedPoint(stage.rounding)) {
    const FixedPoint fixed = ToFixedPoint(factor);
    stage.multipliers[c] = fixed.multiplier;
    stage.shifts[c] = fixed.shift;
  } else if (stage.rounding == Rounding::kFloat64) {
    stage.wide_scales[c] = factor;
  } else {
    stage.scales[c] = static_cast<float>(factor);
  }
}

// Gives channel `c` of `conv` a factor and a bias with which it has the bytes
// of `sums` and cannot wrap. It may set the channel's `weights` to zero. If it
// fails, it may have changed the factor and the bias.
bool NarrowChannel(const WideSums& sums, int c, Int8Conv& conv,
                   std::span<int8_t> weights) {
  Requantization& stage = conv.requantization;
  const int64_t bias = sums.bias.per_channel[c];
  const auto wide = [&](int64_t dot) {
    return ByteOf(stage.output_type, [&](uint8_t* byte) {
      reference::StoreWideOutput(sums.requantization, c, dot, bias, byte);
    });
  };
  const auto narrow = [&](int64_t sum) {
    return ByteOf(stage.output_type, [&](uint8_t* byte) {
      reference::StoreOutput(stage, c, static_cast<int32_t>(sum), 0, byte);
    });
  };
  const Interval dots = DotInterval(conv, c);
  // The rounding changes at each end of int32, and need not rise across it.
  for (const int64_t edge : {INT32_MIN - bias - 1, INT32_MAX - bias}) {
    if (edge >= dots.low && edge < dots.high && wide(edge) > wide(edge + 1)) {
      return false;
    }
  }
  const int low = wide(dots.low);
  const int high = wide(dots.high);
  if (low == high) {
    // A factor below a half keeps the layer on the fastest kernels.
    SetFactor(stage, c, 0.25);
    conv.bias.per_channel[c] = 4 * (low - stage.range.zero_point);
    std::ranges::fill(weights, conv.weight_zero_points[c]);
    return true;
  }
  if (high != low + 1) return false;
  const int64_t step = FirstReaching(dots, high, wide);
  // The steps before and after this one must fall outside `dots`.
  const int64_t reach = std::max(step - dots.low, dots.high - step);
  SetFactor(stage, c, 0.99 / static_cast<double>(reach + 4));
  const int64_t moved =
      FirstReaching({INT32_MIN, INT32_MAX}, high, narrow) - step;
  conv.bias.per_channel[c] = static_cast<int32_t>(moved);
  return (dots + Interval{moved, moved}).FitsInt32() &&
         narrow(dots.low + moved) == low && narrow(dots.high + moved) == high;
}

}  // namespace

absl::Status WidenSums(const ConvSpec& spec, const TensorInfo& input,
                       CheckedLayer& checked, ModelBudget& budget) {
  auto& conv = std::get<Int8Conv>(checked.layer);
  const int channels = conv.shape.output_channels();
  QCONV_RETURN_IF_ERROR(CheckWideBias(spec, channels));
  bool can_wrap = false;
  for (int c = 0; c < channels && !spec.wrap_sums; ++c) {
    Interval bias = BiasInterval(conv.bias, c);
    if (!spec.wide_bias.empty()) {
      bias.low = bias.high = WideBiasOf(spec, c);
      conv.bias.per_channel[c] = static_cast<int32_t>(bias.low);
    }
    can_wrap = can_wrap || CanWrap(conv, c, bias);
  }
  if (!can_wrap) return absl::OkStatus();

  const Bias<int32_t> bias = std::exchange(conv.bias, {});
  QCONV_RETURN_IF_ERROR(budget.Reserve(
      12 * int64_t{channels} + 8 * std::ssize(bias.full), "conv.bias"));
  WideSums sums = {.bias = {.per_channel = {bias.per_channel.begin(),
                                            bias.per_channel.end()},
                            .full = SharedArray(std::vector<int64_t>(
                                bias.full.begin(), bias.full.end())),
                            .full_shape = bias.full_shape,
                            .full_images = bias.full_images},
                   .requantization = conv.requantization};
  sums.requantization.scales.resize(channels);
  for (int c = 0; c < channels; ++c) {
    if (!spec.wide_bias.empty()) sums.bias.per_channel[c] = WideBiasOf(spec, c);
    sums.requantization.scales[c] = WideScaleOf(spec, input, conv, c);
  }
  QCONV_ASSIGN_OR_RETURN(sums.parts, SplitIntoParts(conv, budget));
  conv.bias.per_channel.resize(conv.shape.output_channels());
  conv.requantization = {};
  checked.preparations.push_back(
      {.layer = std::move(conv), .output_type = DataType::kInt32});
  checked.layer = std::move(sums);
  return absl::OkStatus();
}

std::optional<Int8Conv> NarrowSums(const Int8Conv& dots, const WideSums& sums) {
  const Requantization& stage = sums.requantization;
  if (sums.parts != 1 || !sums.bias.full.empty() ||
      !Is8Bit(stage.output_type) || stage.rounding == Rounding::kMegEngine) {
    return std::nullopt;
  }
  Int8Conv conv = dots;
  conv.requantization = stage;
  std::vector<int8_t> weights(dots.weights.begin(), dots.weights.end());
  const int64_t depth = conv.shape.depth();
  for (int c = 0; c < conv.shape.output_channels(); ++c) {
    conv.bias.per_channel[c] = static_cast<int32_t>(sums.bias.per_channel[c]);
    if (CanWrap(conv, c, BiasInterval(sums.bias, c)) &&
        !NarrowChannel(sums, c, conv,
                       std::span(weights).subspan(c * depth, depth))) {
      return std::nullopt;
    }
  }
  conv.weights = SharedArray(std::move(weights));
  return conv;
}

void ShrinkDeadBiases(Int8Conv& conv) {
  Requantization& stage = conv.requantization;
  std::vector<int32_t>& biases = conv.bias.per_channel;
  // Half of what a float holds exactly, which leaves room for the dot product.
  const auto is_large = [](int64_t bias) { return std::abs(bias) >= 1 << 22; };
  if (!Is8Bit(stage.output_type) || !IsFixedPoint(stage.rounding) ||
      std::ranges::none_of(biases, is_large)) {
    return;
  }
  WideSums given = {.requantization = stage};
  given.bias.per_channel.assign(biases.begin(), biases.end());
  std::vector<int8_t> weights(conv.weights.begin(), conv.weights.end());
  const int64_t depth = conv.shape.depth();
  for (int c = 0; c < conv.shape.output_channels(); ++c) {
    const int32_t bias = biases[c];
    // The output must rise with the dot product.
    if (!is_large(bias) || stage.shifts[c] > 0 ||
        CanWrap(conv, c, {bias, bias}) ||
        NarrowChannel(given, c, conv,
                      std::span(weights).subspan(c * depth, depth))) {
      continue;
    }
    biases[c] = bias;
    stage.multipliers[c] = given.requantization.multipliers[c];
    stage.shifts[c] = given.requantization.shifts[c];
  }
  // Unchanged weights stay shared with the graph from before the passes.
  if (!std::ranges::equal(weights, conv.weights))
    conv.weights = SharedArray(std::move(weights));
}

absl::StatusOr<Geometry> GeometryOf(const WideSums& layer, InputShapes inputs) {
  Geometry geometry = SameSize(inputs);
  geometry.output.channels /= layer.parts;
  return WithBias(std::move(geometry), layer.bias);
}

int64_t WorkOf(const WideSums& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.input);
}

}  // namespace qconv
