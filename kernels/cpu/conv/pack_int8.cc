// Kernels multiply x, shifted to the sign they want, by w, and only at taps on
// the image:
//
//   sum((x - zx) * (w - zw)) = sum(x * (w - zw)) - zx * sum(w - zw)
//
// The last term is a constant for each tap. If w - zw does not fit a byte, the
// first is sum(x * w) - zw * sum(x), or else the kernel has 16-bit elements.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/cpu/conv/pack.h"
#include "kernels/cpu/conv/pack_winograd.h"
#include "kernels/layers/algebra.h"

namespace qconv::cpu {
namespace {

bool SumsAreBelow(const Int8Conv& layer, int64_t bound) {
  for (int channel = 0; channel < layer.shape.output_channels(); ++channel) {
    if (LargestSum(layer, channel) >= bound) return false;
  }
  return true;
}

Epilogue::Path ChoosePath(const Int8Conv& layer) {
  const Requantization& output = layer.requantization;
  if (!Is8Bit(output.output_type) || !layer.bias.full.empty()) {
    return Epilogue::Path::kGeneral;
  }
  if (output.rounding == Rounding::kOnnxRuntime &&
      std::ranges::max(output.scales) < 1) {
    return Epilogue::Path::kFloatScale;
  }
  if (output.rounding == Rounding::kGemmlowp &&
      std::ranges::max(output.shifts) < 0 && SumsAreBelow(layer, 1 << 30)) {
    return Epilogue::Path::kFixedPoint;
  }
  return Epilogue::Path::kGeneral;
}

bool SuitsSmallGroups(const ConvShape& shape, const Microkernel& kernel) {
  const int size = shape.group_inputs;
  return kernel.multiply != nullptr && size == shape.group_outputs &&
         (size == 4 || size == 8 || size == 16) &&
         shape.output_channels() % (kernel.max_vectors * kernel.lanes) == 0;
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
  packed.epilogue = {.path = ChoosePath(layer),
                     .output_type = output.output_type,
                     .rounding = output.rounding,
                     .activation = output.activation,
                     .range = output.range,
                     .inverse_output_scale = output.inverse_output_scale,
                     .scales = packed.scales.data(),
                     .multipliers = packed.multipliers.data(),
                     .right_shifts = packed.right_shifts.data(),
                     .bias = packed.bias.data(),
                     .wide_scales = packed.wide_scales.data()};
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
