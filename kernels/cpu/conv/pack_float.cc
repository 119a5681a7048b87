#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>

#include "kernels/cpu/conv/pack.h"

namespace qconv::cpu {

std::optional<PackedConv> Pack(const FloatConv& layer, const KernelSet& kernels,
                               const SizeCheck& fits) {
  const ConvShape& shape = layer.shape;
  // Groups never share a vector: a zero weight does not cancel another group's
  // infinity.
  PackedConv packed(shape,
                    shape.one_channel_per_group() ? kernels.floats.depthwise
                                                  : kernels.floats.dense,
                    shape.group_outputs);
  if (!fits(packed.SizeBytes())) return std::nullopt;

  packed.input_type = layer.input_type;
  packed.reads_input_in_place = layer.input_type == DataType::kFloat32;
  packed.padding.assign(kMaxBlockChannels * sizeof(float), 0);
  packed.PackWeights<float>(layer.weights.data(),
                            [](float weight, int) { return weight; });
  for (const float bias : packed.Table(layer.bias.per_channel)) {
    packed.initial.push_back(std::bit_cast<uint32_t>(bias));
  }

  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Activation activation = layer.activation;
  const bool clamps = layer.output_type == DataType::kFloat32 &&
                      layer.bias.full.empty() &&
                      activation != Activation::kHardSwish &&
                      activation != Activation::kSigmoid;
  packed.epilogue = {
      .path = clamps ? Epilogue::Path::kFloatClamp : Epilogue::Path::kGeneral,
      .output_type = layer.output_type,
      .activation = activation,
      .low = activation == Activation::kNone ? -kInfinity : 0,
      .high = activation == Activation::kRelu6 ? 6 : kInfinity};
  return packed;
}

}  // namespace qconv::cpu
