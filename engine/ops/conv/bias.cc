#include "engine/ops/conv/bias.h"

#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "engine/tensor/channels_last.h"
#include "kernels/layers/shared_array.h"

namespace qconv {
namespace {

// Converters round a bias's scale to float32 from factors of higher precision.
constexpr double kScaleTolerance = 1e-5;

// A bias is added to the sum as it is. It may state the quantization that this
// implies, as model files do, but no other.
absl::Status CheckImpliedQuantization(const TensorInfo& bias, float input_scale,
                                      const Quantization& weights,
                                      int channels) {
  Quantization unscaled = bias.quantization;
  const std::vector<float>& scales = bias.quantization.scales;
  unscaled.scales.assign(scales.size(), 1);
  QCONV_RETURN_IF_ERROR(CheckQuantization(unscaled, bias.data_type, channels,
                                          ChannelAxis(bias), "conv.bias"));
  if (scales == unscaled.scales) return absl::OkStatus();  // The default.
  for (int c = 0; c < channels; ++c) {
    const double implied = double{input_scale} * weights.scale(c);
    const float stated = bias.quantization.scale(c);
    if (std::abs(stated - implied) <= kScaleTolerance * implied) continue;
    return WrongField(absl::StrCat("conv.bias.quantization.scales[",
                                   scales.size() > 1 ? c : 0, "]"),
                      Text(stated), implied,
                      ", the input's scale times that of the weights, ",
                      "as a bias is not rescaled");
  }
  return absl::OkStatus();
}

template <typename T>
std::vector<T> Elements(const TensorView& bias) {
  if constexpr (std::is_floating_point_v<T>) {
    return ToChannelsLastFloats(bias);
  } else {
    return ToChannelsLast<T>(bias);
  }
}

template <typename T>
Bias<T> Zeros(int channels) {
  Bias<T> zeros;
  zeros.per_channel.resize(channels);
  return zeros;
}

// The type of `bias` is checked.
template <typename T>
absl::StatusOr<Bias<T>> CopyBias(const TensorView& bias, int channels,
                                 ModelBudget& budget) {
  const std::vector<int64_t>& shape = bias.info.shape;
  const bool full = shape.size() == 4;
  QCONV_RETURN_IF_ERROR(
      CheckTensor(bias, full ? TensorRole::kActivation : TensorRole::kWeights,
                  "conv.bias"));
  const auto [count, image] = DimensionsOf(bias.info);
  if (full ? image.channels != channels
           : shape.size() != 1 || count != channels) {
    return WrongField("conv.bias.shape", Text(shape), "[", channels,
                      "], or the output's shape, of ", channels, " channels");
  }
  Bias<T> result;
  if (!full) {
    result.per_channel = Elements<T>(bias);
    return result;
  }
  QCONV_RETURN_IF_ERROR(budget.Reserve(
      count * image.elements() * int64_t{sizeof(T)}, "conv.bias"));
  result.per_channel.resize(channels);
  result.full = SharedArray(Elements<T>(bias));
  result.full_shape = image;
  result.full_images = count;
  return result;
}

}  // namespace

absl::StatusOr<Bias<int32_t>> CheckIntegerBias(
    const std::optional<TensorView>& bias, float input_scale,
    const Quantization& weights, int channels, ModelBudget& budget) {
  QCONV_RETURN_IF_ERROR(budget.Reserve(int64_t{4} * channels, "conv.bias"));
  if (!bias) return Zeros<int32_t>(channels);
  if (bias->info.data_type != DataType::kInt32) {
    return WrongField("conv.bias.data_type", Text(bias->info.data_type),
                      "INT32 for an 8-bit input");
  }
  TensorView plain = *bias;
  plain.info.quantization = {};
  QCONV_ASSIGN_OR_RETURN(Bias<int32_t> result,
                         CopyBias<int32_t>(plain, channels, budget));
  QCONV_RETURN_IF_ERROR(
      CheckImpliedQuantization(bias->info, input_scale, weights, channels));
  return result;
}

absl::StatusOr<Bias<float>> CheckFloatBias(
    const std::optional<TensorView>& bias, DataType type, int channels,
    ModelBudget& budget) {
  QCONV_RETURN_IF_ERROR(budget.Reserve(int64_t{4} * channels, "conv.bias"));
  if (!bias) return Zeros<float>(channels);
  if (bias->info.data_type != type) {
    return WrongField("conv.bias.data_type", Text(bias->info.data_type),
                      "the input's, ", Text(type));
  }
  return CopyBias<float>(*bias, channels, budget);
}

}  // namespace qconv
