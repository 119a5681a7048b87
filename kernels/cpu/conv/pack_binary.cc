// Kernels count the mismatches at the taps on the image, so
//
//   dot = sum over those taps of (inputs - 2 * mismatches)
//       + pad_value * sum over the other taps of sum(w)
//
// and all but the mismatches is a constant for each tap.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/integers.h"
#include "kernels/cpu/conv/pack.h"
#include "kernels/layers/algebra.h"

namespace qconv::cpu {
namespace {

// Moves each tap's bits to where its group's inputs lie in a pixel.
void PackChannel(const BinaryConv& layer, const ChannelBlock& block, int lane,
                 PackedConv& packed) {
  const ConvShape& shape = layer.shape;
  const int channel = block.first_channel + lane;
  const int first_bit = channel / shape.group_outputs * shape.group_inputs -
                        block.first_word * 32;
  const int64_t word_step = packed.WordWeightBytes(block) / kWordBytes;
  uint32_t* const lane_weights =
      reinterpret_cast<uint32_t*>(packed.weights.data() +
                                  block.weights_offset) +
      lane;
  const auto place = [&](uint32_t bits, uint32_t* word) {
    const uint64_t shifted = uint64_t{bits} << first_bit % 32;
    word[0] |= static_cast<uint32_t>(shifted);
    if (shifted >> 32 != 0) word[word_step] |= shifted >> 32;
  };
  for (int64_t tap = 0; tap < shape.taps(); ++tap) {
    uint32_t* word =
        lane_weights + (tap * block.words + first_bit / 32) * word_step;
    for (int i = 0; i < layer.words_per_tap(); ++i, word += word_step) {
      place(OrientedWeights(layer, channel, tap, i), word);
      if (packed.kernel.masked)
        place(InputMask(layer, i), word + word_step / 2);
    }
  }
}

}  // namespace

std::optional<PackedConv> Pack(const BinaryConv& layer,
                               const KernelSet& kernels,
                               const SizeCheck& fits) {
  const ConvShape& shape = layer.shape;
  // Blocks start on whole bytes of a BIT output, so threads never share one.
  const auto span = static_cast<int>(RoundUp(shape.group_outputs, 16));
  const bool whole_words = shape.groups == 1 || (shape.group_inputs % 32 == 0 &&
                                                 span == shape.group_outputs);
  PackedConv packed(
      shape, whole_words ? kernels.bits.whole_words : kernels.bits.masked,
      span);
  // A dot product less its threshold must fit an int32.
  if (!fits(packed.SizeBytes()) || shape.depth() >= 1 << 30)
    return std::nullopt;

  packed.input_type = DataType::kBit;
  packed.reads_input_in_place = true;
  std::fill_n(packed.weights.Reserve(packed.weight_bytes), packed.weight_bytes,
              0);
  for (const ChannelBlock& block : packed.blocks) {
    for (int lane = 0; lane < block.channels; ++lane)
      PackChannel(layer, block, lane, packed);
  }

  const bool signs = layer.output_type == DataType::kBit;
  packed.PackInitialSums(
      [&](int channel) {
        int64_t sum = signs ? -SignThreshold(layer, channel) : 0;
        for (int64_t tap = 0; tap < shape.taps(); ++tap) {
          sum += layer.pad_value * TapSum(layer, channel, tap);
        }
        return static_cast<uint32_t>(sum);
      },
      [&](int channel, int64_t tap) {
        return static_cast<uint32_t>(
            shape.group_inputs - layer.pad_value * TapSum(layer, channel, tap));
      });

  packed.scales = packed.Table(layer.scales);
  packed.offsets = packed.Table(layer.offsets);
  packed.epilogue = {
      .path = signs ? Epilogue::Path::kSign : Epilogue::Path::kGeneral,
      .output_type = layer.output_type,
      .range = layer.range,
      .scales = packed.scales.data(),
      .offsets = packed.offsets.data(),
      .output_scale = layer.output_scale};
  if (Is8Bit(layer.output_type) && layer.output_scale == 1 &&
      ValuesAreBelow(layer, 0x1p30)) {
    packed.PackTerms(Epilogue::Path::kFloatAffine, [&](int channel) {
      return FloatTerms(layer.scales[channel], layer.offsets[channel]);
    });
  }
  return packed;
}

}  // namespace qconv::cpu
