#include "engine/ops/conv/binary_conv.h"

#include <cmath>
#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/ops/conv/binary_weights.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/limits.h"
#include "kernels/layers/shared_array.h"

namespace qconv {
namespace {

int PadValue(PadMode mode) {
  if (mode == PadMode::kPlusOne) return 1;
  return mode == PadMode::kMinusOne ? -1 : 0;
}

// Checks the scales or the offsets, which do nothing where they are `neutral`.
absl::StatusOr<std::vector<float>> CheckCoefficients(
    const std::vector<float>& values, float neutral, const BinaryConv& conv,
    std::string_view field) {
  const int channels = conv.shape.output_channels();
  QCONV_RETURN_IF_ERROR(
      CheckPerChannelCount(field, std::ssize(values), channels));
  const bool unused = conv.output_type == DataType::kInt32;
  for (size_t i = 0; i < values.size(); ++i) {
    if (unused ? values[i] == neutral : std::isfinite(values[i])) continue;
    return WrongField(absl::StrCat(field, "[", i, "]"), Text(values[i]),
                      unused
                          ? "none for an INT32 output, which is the plain sum"
                          : "a finite value");
  }
  return ForEachChannel(values, channels, neutral);
}

absl::Status CheckOutputStage(const BinaryConvSpec& spec, BinaryConv& conv,
                              ModelBudget& budget) {
  conv.output_type = TypeOr(spec.output.data_type, DataType::kInt32);
  if (conv.output_type == DataType::kInt16 ||
      conv.output_type == DataType::kInt64) {
    return WrongField("binary_conv.output.data_type", Text(conv.output_type),
                      "INT32, FLOAT32, FLOAT16, INT8, UINT8 or BIT");
  }
  QCONV_ASSIGN_OR_RETURN(conv.range, CheckOutput(spec.output, conv.output_type,
                                                 "binary_conv.output"));
  conv.output_scale = spec.output.quantization.scale();
  conv.zero_is_positive = spec.zero_is_positive;
  QCONV_RETURN_IF_ERROR(budget.Reserve(
      int64_t{8} * conv.shape.output_channels(), "binary_conv.scales"));
  QCONV_ASSIGN_OR_RETURN(conv.scales, CheckCoefficients(spec.scales, 1, conv,
                                                        "binary_conv.scales"));
  QCONV_ASSIGN_OR_RETURN(
      conv.offsets,
      CheckCoefficients(spec.offsets, 0, conv, "binary_conv.offsets"));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const BinaryConvSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget) {
  if (input.data_type != DataType::kBit && !IsFloat(input.data_type) &&
      !Is8Bit(input.data_type)) {
    return WrongField("input.data_type", Text(input.data_type),
                      "BIT, FLOAT32, FLOAT16, INT8 or UINT8 for binary_conv");
  }
  QCONV_RETURN_IF_ERROR(CheckPerTensor(input.quantization, "input"));
  if (!spec.weights) {
    return WrongField("binary_conv.weights", "unset", "a tensor");
  }
  const TensorView& weights = *spec.weights;
  if (weights.info.data_type != DataType::kBit) {
    return WrongField("binary_conv.weights.data_type",
                      Text(weights.info.data_type), "BIT");
  }
  BinaryConv conv;
  QCONV_ASSIGN_OR_RETURN(
      conv.shape,
      CheckConvShape(input, weights, spec.window, spec.groups, "binary_conv"));
  QCONV_RETURN_IF_ERROR(CheckLimit(
      "binary_conv.weights.shape: the weight count of an output channel",
      conv.shape.depth(), "binary depth", kMaxBinaryDepth));
  conv.pad_value = PadValue(spec.pad_mode);
  QCONV_RETURN_IF_ERROR(CheckOutputStage(spec, conv, budget));
  QCONV_RETURN_IF_ERROR(
      budget.Reserve(conv.shape.output_channels() * conv.shape.taps() *
                         conv.words_per_tap() * 4,
                     "binary_conv.weights"));
  conv.weights = SharedArray(PackBinaryWeights(weights));

  const DataType type = conv.output_type;
  return CheckedLayer{
      .layer = std::move(conv),
      .output_type = type,
      .output_quantization = StatedQuantization(spec.output, type)};
}

absl::StatusOr<Geometry> GeometryOf(const BinaryConv& layer,
                                    InputShapes inputs) {
  return ConvGeometry(layer.shape, inputs.front());
}

int64_t WorkOf(const BinaryConv& layer, const Geometry& geometry) {
  // A byte of signs costs about what a byte of integers does.
  return DenseWork(layer.shape, geometry, layer.words_per_tap() * 4);
}

}  // namespace qconv
