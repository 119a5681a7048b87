// Kernels multiply x, shifted to the sign they want, by w, and only at taps on
// the image:
//
//   sum((x - zx) * (w - zw)) = sum(x * (w - zw)) - zx * sum(w - zw)
//
// The last term is a constant for each tap. If w - zw does not fit a byte, the
// first is sum(x * w) - zw * sum(x), or else the kernel has 16-bit elements.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <ranges>
#include <vector>

#include "kernels/cpu/conv/pack.h"
#include "kernels/cpu/conv/pack_winograd.h"
#include "kernels/layers/algebra.h"

namespace qconv::cpu {
namespace {

// Whether `holds(channel, largest_sum)` for every channel. The bound is a
// function, as it takes a pass over the weights.
template <typename Holds>
bool ForEveryChannel(const Int8Conv& layer, Holds holds) {
  return std::ranges::all_of(
      std::views::iota(0, layer.shape.output_channels()), [&](int channel) {
        return holds(channel, [&] {
          return static_cast<double>(LargestSum(layer, channel));
        });
      });
}

void PackFloatScale(const Int8Conv& layer, PackedConv& packed) {
  const std::vector<float>& scales = layer.requantization.scales;
  if (!ForEveryChannel(layer, [&](int c, auto largest_sum) {
        return scales[c] < 1 || largest_sum() * scales[c] < 0x1p30;
      })) {
    return;
  }
  packed.PackTerms(Epilogue::Path::kFloatScale,
                   [&](int c) { return FloatTerms(scales[c]); });
}

void PackSplitScale(const Int8Conv& layer, PackedConv& packed) {
  const Requantization& output = layer.requantization;
  const auto scale_of = [&](int c, int32_t bits) {
    return std::ldexp(static_cast<double>(output.multipliers[c] & bits),
                      output.shifts[c] - 31);
  };
  if (!ForEveryChannel(layer, [&](int c, auto largest_sum) {
        const int shift = output.shifts[c];
        constexpr double kExactSum = 0x1p23;
        const bool saturates = kExactSum * scale_of(c, ~0) > 257;
        return (saturates || largest_sum() <= kExactSum) &&
               (shift <= 0 || std::ldexp(largest_sum() + 128, shift) < 0x1p30);
      })) {
    return;
  }
  packed.PackTerms(Epilogue::Path::kSplitScale, [&](int c) {
    const bool rounds_twice =
        output.rounding == Rounding::kGemmlowp && output.shifts[c] < 0;
    return FloatTerms(static_cast<float>(scale_of(c, ~127)),
                      static_cast<float>(scale_of(c, 127)),
                      rounds_twice ? std::ldexp(0.5F, output.shifts[c]) : 0);
  });
}

void PackFixedPoint(const Int8Conv& layer, PackedConv& packed) {
  const Requantization& output = layer.requantization;
  const auto up = [&](int c) { return std::max(output.shifts[c], 0) + 1; };
  if (!ForEveryChannel(layer, [&](int c, auto largest_sum) {
        return std::ldexp(largest_sum() + 1, up(c)) <= 0x1p31;
      })) {
    return;
  }
  packed.PackTerms(Epilogue::Path::kFixedPoint, [&](int c) {
    return std::bit_cast<ChannelTerms>(std::array{
        output.multipliers[c], std::max(-output.shifts[c], 0), up(c)});
  });
}

// Gives the epilogue the fastest path in registers that is exact, if any is.
void PackPath(const Int8Conv& layer, PackedConv& packed) {
  const Requantization& output = layer.requantization;
  if (!Is8Bit(output.output_type) || !layer.bias.full.empty()) return;
  if (output.rounding == Rounding::kOnnxRuntime) PackFloatScale(layer, packed);
  if (IsFixedPoint(output.rounding) && packed.kernel.floors)
    PackSplitScale(layer, packed);
  if (output.rounding == Rounding::kGemmlowp &&
      packed.epilogue.path == Epilogue::Path::kGeneral) {
    PackFixedPoint(layer, packed);
  }
}

bool SuitsSmallGroups(const ConvShape& shape, const Microkernel& kernel) {
  const int size = shape.group_inputs;
  return kernel.multiply != nullptr && size == shape.group_outputs &&
         (size == 4 || size == 8 || size == 16) &&
         shape.output_channels() > 2 * kernel.lanes;
}

void PackEpilogue(const Int8Conv& layer, PackedConv& packed) {
  const Requantization& output = layer.requantization;
  packed.scales = packed.Table(output.scales);
  packed.multipliers = packed.Table(output.multipliers);
  packed.right_shifts = packed.Table(output.shifts);
  for (int32_t& shift : packed.right_shifts) shift = -shift;
  packed.bias = packed.Table(layer.bias.per_channel);
  if (output.rounding == Rounding::kFloat64) {
    packed.wide_scales = packed.Table(output.wide_scales);
  }
  packed.epilogue = {.output_type = output.output_type,
                     .rounding = output.rounding,
                     .activation = output.activation,
                     .range = output.range,
                     .inverse_output_scale = output.inverse_output_scale,
                     .scales = packed.scales.data(),
                     .multipliers = packed.multipliers.data(),
                     .right_shifts = packed.right_shifts.data(),
                     .bias = packed.bias.data(),
                     .wide_scales = packed.wide_scales.data()};
  PackPath(layer, packed);
}

// The type of input whose bytes `kernel` multiplies as they are.
DataType SourceType(const Microkernel& kernel) {
  return kernel.signed_source ? DataType::kInt8 : DataType::kUint8;
}

void PackInitialSums(const Int8Conv& layer, PackedConv& packed) {
  const Requantization& output = layer.requantization;
  const bool bias_comes_later =
      Is8Bit(output.output_type) && output.rounding == Rounding::kMegEngine;
  const int zero_point = layer.input_zero_point - Lowest(layer.input_type) +
                         Lowest(SourceType(packed.kernel));
  packed.PackInitialSums(
      [&](int channel) {
        return bias_comes_later ? 0 : layer.bias.per_channel[channel];
      },
      [&](int channel, int64_t tap) {
        return static_cast<uint32_t>(-zero_point * TapSum(layer, channel, tap));
      });
}

// With `sums_pixels` the weights keep their zero points.
void Fill(const Int8Conv& layer, bool sums_pixels, PackedConv& packed) {
  const ConvShape& shape = layer.shape;
  const bool bytes = packed.kernel.elements_per_word == kWordBytes;
  packed.input_type = layer.input_type;
  packed.reads_input_in_place = bytes &&
                                packed.form != PackedConv::Form::kDenseRows &&
                                layer.input_type == SourceType(packed.kernel) &&
                                shape.input_channels() % kWordBytes == 0;
  packed.padding.assign(std::max(shape.input_channels(), kMaxBlockChannels),
                        static_cast<uint8_t>(layer.input_zero_point));

  const auto center = [&](int8_t weight, int channel) {
    return sums_pixels ? weight : weight - layer.weight_zero_points[channel];
  };
  if (bytes) {
    packed.PackWeights<int8_t>(layer.weights.data(), center);
  } else if (packed.form == PackedConv::Form::kWinograd) {
    packed.PackWeights<int16_t>(WinogradWeights(layer, packed.kernel).data(),
                                [](int16_t term, int) { return term; });
  } else {
    packed.PackWeights<int16_t>(layer.weights.data(), center);
  }
  if (sums_pixels) {
    for (const int32_t zero_point : packed.Table(layer.weight_zero_points)) {
      packed.pixel_sum_factors.push_back(-zero_point);
    }
    if (packed.form == PackedConv::Form::kTapGroups) packed.MarkTaps();
  }
  PackInitialSums(layer, packed);
  PackEpilogue(layer, packed);
  packed.PackStreamWeights();
}

}  // namespace

std::optional<PackedConv> Pack(const Int8Conv& layer, const KernelSet& kernels,
                               const SizeCheck& fits) {
  const ConvShape& shape = layer.shape;
  const bool depthwise = shape.one_channel_per_group();
  const bool has_bytes = kernels.bytes.dense.multiply != nullptr;
  const bool fits_bytes = has_bytes && CenteredWeightsFitBytes(layer);
  // Groups would each need a sum of their own.
  const bool sums_pixels =
      has_bytes && !fits_bytes && shape.groups == 1 && !depthwise;
  const bool bytes = fits_bytes || sums_pixels;
  const KernelPair& pair = bytes ? kernels.bytes : kernels.shorts;
  const Microkernel* dense = &pair.dense;
  if (fits_bytes && SuitsSmallGroups(shape, kernels.small_groups)) {
    dense = &kernels.small_groups;
  } else if (kernels.byte_matrices.name != nullptr && SuitsMatrices(shape)) {
    dense = &kernels.byte_matrices;
  } else if (SuitsWinograd(layer, kernels.winograd)) {
    dense = &kernels.winograd;
  }

  // Groups narrower than a vector share one.
  const int sharing = std::max(pair.dense.lanes / shape.group_outputs, 1);
  PackedConv packed(shape, depthwise ? pair.depthwise : *dense,
                    sharing * shape.group_outputs);
  if (!fits(packed.SizeBytes())) return std::nullopt;

  Fill(layer, sums_pixels, packed);
  return packed;
}

PackedConv PackWinograd(const Int8Conv& layer, const Microkernel& kernel) {
  PackedConv packed(layer.shape, kernel, layer.shape.group_outputs);
  Fill(layer, /*sums_pixels=*/false, packed);
  return packed;
}

}  // namespace qconv::cpu
