#include "kernels/layers/batch_norm.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <iterator>
#include <limits>
#include <variant>

#include "kernels/layers/elementwise.h"
#include "kernels/layers/moderate_floats.h"

namespace qconv {
namespace {

// The kernels take a pixel at a time, so fewer would leave their vectors empty.
constexpr int64_t kLeastChannels = 16;

// The constant of `layer`, if that applies `op` with a moderate float for each
// channel. Otherwise it is empty.
std::span<const uint8_t> TermsOf(const Elementwise* layer, Operator op,
                                 int64_t channels) {
  if (layer == nullptr || layer->op != op ||
      layer->stated_shapes[1] != ImageShape{1, 1, channels})
    return {};
  const std::span terms(layer->constant.data(), layer->constant.size());
  for (size_t i = 0; i < terms.size(); i += sizeof(float)) {
    float term = 0;
    std::memcpy(&term, &terms[i], sizeof(term));
    if (!IsModerate(term)) return {};
  }
  return terms;
}

// The interval to which a row of clamps confines a float.
struct Bounds {
  void Clamp(float min, float max) {
    low = std::min(std::max(low, min), max);
    high = std::min(std::max(high, min), max);
  }

  // Returns whether `activation` is a clamp.
  bool Activate(Activation activation) {
    if (activation == Activation::kNone) return true;
    Clamp(0, activation == Activation::kRelu6 ? 6 : kInfinity);
    return activation == Activation::kRelu || activation == Activation::kRelu6;
  }

  static constexpr float kInfinity = std::numeric_limits<float>::infinity();
  float low = -kInfinity;
  float high = kInfinity;
};

int Quantized(const Quantize& layer, float value) {
  const float code = std::nearbyint(value / layer.scales.front()) +
                     static_cast<float>(layer.zero_points.front());
  return static_cast<int>(std::clamp(code, static_cast<float>(layer.min),
                                     static_cast<float>(layer.max)));
}

}  // namespace

std::optional<BatchNorm> BatchNorm::Match(
    const Dequantize& first, std::span<const Layer* const> followers) {
  const auto follower = [&](size_t index) {
    return index < followers.size() ? followers[index] : nullptr;
  };
  const int64_t channels = std::ssize(first.scales);
  const auto* const product = std::get_if<Elementwise>(follower(0));
  const auto* const sum = std::get_if<Elementwise>(follower(1));
  const auto* const clamp = std::get_if<Unary>(follower(2));
  const int count = clamp == nullptr ? kMaxFollowers - 1 : kMaxFollowers;
  const auto* const last = std::get_if<Quantize>(follower(count - 1));
  if (last == nullptr || channels < kLeastChannels ||
      !Is8Bit(first.input_type) || first.output_type != DataType::kFloat32 ||
      last->input_type != DataType::kFloat32 || last->multiplies ||
      last->ties_away || !IsPerTensor(first) || !IsPerTensor(*last) ||
      !IsModerateScale(first.scales.front()) ||
      !IsModerateScale(last->scales.front()))
    return std::nullopt;

  const auto scales = TermsOf(product, Operator::kMultiply, channels);
  const auto offsets = TermsOf(sum, Operator::kAdd, channels);
  Bounds bounds;
  if (scales.empty() || offsets.empty() ||
      product->activation != Activation::kNone ||
      !bounds.Activate(sum->activation))
    return std::nullopt;
  if (clamp != nullptr) {
    if (clamp->takes_sign || clamp->function != FloatFunction::kNone ||
        !bounds.Activate(clamp->activation))
      return std::nullopt;
    bounds.Clamp(clamp->min, clamp->max);
  }
  // Quantizing keeps the order of values, so the clamps can come after it.
  return BatchNorm{.followers = count,
                   .channels = channels,
                   .input_type = first.input_type,
                   .input_zero_point = first.zero_points.front(),
                   .input_scale = first.scales.front(),
                   .scales = scales,
                   .offsets = offsets,
                   .output_type = last->output_type,
                   .output_scale = last->scales.front(),
                   .range = {.zero_point = last->zero_points.front(),
                             .min = Quantized(*last, bounds.low),
                             .max = Quantized(*last, bounds.high)}};
}

}  // namespace qconv
