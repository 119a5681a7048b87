#include "kernels/opencl/portable/conv/pack.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>
#include <span>
#include <utility>

#include "base/integers.h"
#include "kernels/opencl/portable/program.h"
#include "kernels/opencl/portable/settings.h"

namespace qconv::opencl::portable {
namespace {

constexpr int64_t kWordBytes = 4;

// Where output channels lie among the lanes of the octets.
class Slots {
 public:
  Slots(const ConvShape& shape, LoopNest nest)
      : run_(nest == LoopNest::kGemm ? shape.group_outputs
                                     : shape.output_channels()),
        count_(shape.output_channels() / run_ * RoundUp(run_, kLanes)) {}

  int64_t count() const { return count_; }
  int64_t Of(int channel) const {
    return channel / run_ * RoundUp(run_, kLanes) + channel % run_;
  }

 private:
  // So many channels at a time begin a new octet.
  int64_t run_;
  int64_t count_;
};

// A WideSums has the settings of a convolution of one tap and one input.
struct SumsAsConv {
  ConvShape shape;
};

int64_t TapWords(const SumsAsConv& /*sums*/) { return 1; }
int64_t TapWords(const Int8Conv& conv) {
  return CeilDiv(conv.shape.group_inputs, kWordBytes);
}
int64_t TapWords(const FloatConv& conv) { return conv.shape.group_inputs; }
int64_t TapWords(const BinaryConv& conv) { return conv.words_per_tap(); }

template <typename Conv>
int64_t BytesWithAddends(const Conv& conv, LoopNest nest, int64_t addends) {
  const int64_t slots = Slots(conv.shape, nest).count();
  return (conv.shape.taps() * TapWords(conv) * slots + addends) * kWordBytes +
         slots / kLanes * int64_t{sizeof(OctetSettings)} +
         int64_t{sizeof(ConvSettings)};
}

// Collects a layer's constants, which begin as zeros.
class Packer {
 public:
  template <typename Conv>
  Packer(const Conv& conv, LoopNest nest)
      : slots_(conv.shape, nest),
        weights_(conv.shape.taps() * TapWords(conv) * slots_.count() *
                 kWordBytes),
        octets_(slots_.count() / kLanes) {
    const ConvShape& shape = conv.shape;
    settings_.taps_y = shape.y.taps;
    settings_.taps_x = shape.x.taps;
    settings_.stride_y = shape.y.stride;
    settings_.stride_x = shape.x.stride;
    settings_.dilation_y = shape.y.dilation;
    settings_.dilation_x = shape.x.dilation;
    settings_.groups = shape.groups;
    settings_.group_inputs = shape.group_inputs;
    settings_.group_outputs = shape.group_outputs;
    settings_.tap_words = static_cast<int>(TapWords(conv));
  }

  ConvSettings& settings() { return settings_; }

  void SetRange(const OutputRange& range) {
    settings_.output_zero_point = range.zero_point;
    settings_.output_min = range.min;
    settings_.output_max = range.max;
  }

  // `word` counts through all of the channel's taps.
  void SetWeights(int channel, int64_t word, const void* source,
                  int64_t bytes = kWordBytes) {
    const int64_t index = word * slots_.count() + slots_.Of(channel);
    std::memcpy(&weights_[index * kWordBytes], source, bytes);
  }

  // `values` is per channel, or empty.
  template <typename Octet, typename T>
  void SetLanes(Octet OctetSettings::* field, const std::vector<T>& values) {
    for (int c = 0; c < std::ssize(values); ++c) {
      const int64_t slot = slots_.Of(c);
      (octets_[slot / kLanes].*field)[slot % kLanes] =
          std::bit_cast<typename Octet::value_type>(values[c]);
    }
  }

  template <typename T>
  void SetBias(const Bias<T>& bias) {
    SetLanes(&OctetSettings::biases, bias.per_channel);
    if (bias.full.empty()) return;
    settings_.full_bias_images = static_cast<int>(bias.full_images);
    SetAddends(bias.full);
  }

  template <typename T>
  void SetAddends(const T& addends) {
    addends_ = BytesOf(addends);
  }

  ConvConstants Finish() && {
    ConvConstants constants;
    constants.push_back(BytesOf(std::vector{settings_}));
    constants.push_back(std::move(weights_));
    constants.push_back(BytesOf(octets_));
    constants.push_back(std::move(addends_));
    return constants;
  }

 private:
  Slots slots_;
  ConvSettings settings_ = {};
  std::vector<uint8_t> weights_;
  std::vector<OctetSettings> octets_;
  // No constant may be empty.
  std::vector<uint8_t> addends_ = std::vector<uint8_t>(kWordBytes);
};

// Four weights to a word, and the terms that take out the zero points.
void SetGemmWeights(const Int8Conv& conv, Packer& packer) {
  const ConvShape& shape = conv.shape;
  std::vector<uint32_t> corrections(shape.output_channels());
  const int8_t* next = conv.weights.data();
  for (int c = 0; c < shape.output_channels(); ++c) {
    uint32_t sum = 0;
    for (int64_t i = 0; i < shape.depth(); ++i) {
      sum += next[i] - conv.weight_zero_points[c];
    }
    corrections[c] = sum * -packer.settings().input_zero_point;
    int64_t word = 0;
    for (int64_t tap = 0; tap < shape.taps(); ++tap) {
      for (int64_t i = 0; i < shape.group_inputs; i += kWordBytes) {
        packer.SetWeights(c, word++, next + i,
                          std::min(kWordBytes, shape.group_inputs - i));
      }
      next += shape.group_inputs;
    }
  }
  packer.SetLanes(&OctetSettings::corrections, corrections);
  packer.SetLanes(&OctetSettings::weight_zero_points, conv.weight_zero_points);
  packer.settings().has_weight_zero_points = std::ranges::any_of(
      conv.weight_zero_points, [](int32_t value) { return value != 0; });
}

void SetDirectWeights(const Int8Conv& conv, Packer& packer) {
  const int64_t taps = conv.shape.taps();
  for (int c = 0; c < conv.shape.output_channels(); ++c) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int32_t weight =
          conv.weights[c * taps + tap] - conv.weight_zero_points[c];
      packer.SetWeights(c, tap, &weight);
    }
  }
}

void SetWideScales(const std::vector<double>& scales, Packer& packer) {
  std::vector<uint32_t> low_words;
  std::vector<uint32_t> high_words;
  for (const double scale : scales) {
    const auto bits = std::bit_cast<uint64_t>(scale);
    low_words.push_back(static_cast<uint32_t>(bits));
    high_words.push_back(bits >> 32);
  }
  packer.SetLanes(&OctetSettings::multipliers, low_words);
  packer.SetLanes(&OctetSettings::shifts, high_words);
}

void SetRequantization(const Requantization& stage, Packer& packer) {
  ConvSettings& settings = packer.settings();
  settings.output_type = static_cast<int>(stage.output_type);
  settings.rounding = static_cast<int>(stage.rounding);
  settings.activation = static_cast<int>(stage.activation);
  settings.output_scale = stage.inverse_output_scale;
  packer.SetRange(stage.range);
  packer.SetLanes(&OctetSettings::scales, stage.scales);
  packer.SetLanes(&OctetSettings::multipliers, stage.multipliers);
  packer.SetLanes(&OctetSettings::shifts, stage.shifts);
  SetWideScales(stage.wide_scales, packer);
}

// For a layer whose weights are words already.
template <typename Conv>
void SetWordWeights(const Conv& conv, Packer& packer) {
  const int64_t words = conv.shape.taps() * TapWords(conv);
  for (int c = 0; c < conv.shape.output_channels(); ++c) {
    for (int64_t word = 0; word < words; ++word) {
      packer.SetWeights(c, word, &conv.weights[c * words + word]);
    }
  }
}

int64_t TapSumCount(const BinaryConv& conv) {
  if (conv.pad_value == -1) return 0;
  return conv.shape.taps() * RoundUp(conv.shape.output_channels(), kLanes);
}

// The sums of the weights, as [tap][channel].
std::vector<int32_t> TapSums(const BinaryConv& conv) {
  const ConvShape& shape = conv.shape;
  const int64_t row = RoundUp(shape.output_channels(), kLanes);
  std::vector<int32_t> sums(TapSumCount(conv));
  const uint32_t* next = conv.weights.data();
  for (int c = 0; c < shape.output_channels(); ++c) {
    for (int64_t tap = 0; tap < shape.taps(); ++tap) {
      int ones = 0;
      for (int64_t i = 0; i < conv.words_per_tap(); ++i) {
        ones += std::popcount(*next++);
      }
      sums[tap * row + c] = 2 * ones - shape.group_inputs;
    }
  }
  return sums;
}

}  // namespace

ConvConstants Pack(const Int8Conv& conv, LoopNest nest) {
  const bool is_unsigned = conv.input_type == DataType::kUint8;
  Packer packer(conv, nest);
  ConvSettings& settings = packer.settings();
  settings.input_flip = is_unsigned ? static_cast<int>(0x80808080) : 0;
  settings.input_zero_point = conv.input_zero_point - (is_unsigned ? 128 : 0);
  SetRequantization(conv.requantization, packer);
  packer.SetBias(conv.bias);
  if (nest == LoopNest::kGemm) {
    SetGemmWeights(conv, packer);
  } else {
    SetDirectWeights(conv, packer);
  }
  return std::move(packer).Finish();
}

ConvConstants Pack(const WideSums& sums) {
  const Bias<int64_t>& bias = sums.bias;
  Packer packer(
      SumsAsConv{{.groups = static_cast<int>(bias.per_channel.size())}},
      LoopNest::kDirect);
  SetRequantization(sums.requantization, packer);
  packer.settings().full_bias_images = static_cast<int>(bias.full_images);
  packer.SetAddends(bias.full.empty() ? std::span(bias.per_channel)
                                      : std::span(bias.full));
  return std::move(packer).Finish();
}

ConvConstants Pack(const FloatConv& conv, LoopNest nest) {
  Packer packer(conv, nest);
  ConvSettings& settings = packer.settings();
  settings.input_type = static_cast<int>(conv.input_type);
  settings.output_type = static_cast<int>(conv.output_type);
  settings.activation = static_cast<int>(conv.activation);
  packer.SetBias(conv.bias);
  SetWordWeights(conv, packer);
  return std::move(packer).Finish();
}

ConvConstants Pack(const BinaryConv& conv, LoopNest nest) {
  Packer packer(conv, nest);
  ConvSettings& settings = packer.settings();
  settings.pad_value = conv.pad_value;
  settings.output_type = static_cast<int>(conv.output_type);
  settings.zero_is_positive = conv.zero_is_positive;
  settings.output_scale = conv.output_scale;
  packer.SetRange(conv.range);
  packer.SetLanes(&OctetSettings::scales, conv.scales);
  packer.SetLanes(&OctetSettings::offsets, conv.offsets);
  SetWordWeights(conv, packer);
  if (TapSumCount(conv) > 0) packer.SetAddends(TapSums(conv));
  return std::move(packer).Finish();
}

int64_t PackedBytes(const Int8Conv& conv, LoopNest nest) {
  return BytesWithAddends(conv, nest, std::ssize(conv.bias.full));
}

int64_t PackedBytes(const FloatConv& conv, LoopNest nest) {
  return BytesWithAddends(conv, nest, std::ssize(conv.bias.full));
}

int64_t PackedBytes(const BinaryConv& conv, LoopNest nest) {
  return BytesWithAddends(conv, nest, TapSumCount(conv));
}

}  // namespace qconv::opencl::portable
