#include "engine/ops/reductions/softmax.h"

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/reductions/input_check.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/fixed_softmax.h"

namespace qconv {
namespace {

constexpr int kTableSize = 256;
// It keeps every intermediate value a normal float.
constexpr float kSmallestOutputScale = 0x1p-24F;

// The table of `exponential(distance)`, scaled by a power of two to start
// between 1 and 2, which changes no rounding. Entries that could only become
// denormals are 0.
template <typename Function>
std::vector<float> Tabulate(Function exponential) {
  std::vector<float> table = {static_cast<float>(exponential(0))};
  for (int distance = 1; distance < kTableSize; ++distance) {
    table.push_back(static_cast<float>(exponential(distance)));
  }
  const int exponent = std::ilogb(table[0]);
  for (float& entry : table) {
    entry = std::ldexp(entry, -exponent);
    if (entry < 0x1p-100F) entry = 0;
  }
  return table;
}

// ONNX Runtime raises its exponentials until their sum is e^5 short of
// overflowing.
std::vector<float> OnnxRuntimeTable(double step, int64_t channels) {
  const float largest =
      std::numeric_limits<float>::max() / static_cast<float>(channels);
  const double raised = (std::log(double{largest}) - 5) / step;
  return Tabulate(
      [&](int distance) { return std::exp((raised - distance) * step); });
}

absl::Status CheckOutputScale(const OutputSpec& output, const Softmax& layer) {
  const Quantization& quantization = output.quantization;
  const float scale = quantization.scale();
  if (quantization.scales.empty() || scale < kSmallestOutputScale ||
      scale > 1) {
    return WrongField("softmax.output.quantization.scales",
                      Text(quantization.scales),
                      "a scale from 2^-24 to 1, such as 1/256");
  }
  if (layer.method != Softmax::Method::kFixedPoint) return absl::OkStatus();
  // LiteRT's own tolerance.
  if (std::abs(scale * 256 - 1) > 0.001F) {
    return WrongField("softmax.output.quantization.scales",
                      Text(quantization.scales),
                      "1/256 with arithmetic LITERT or TFLITE_MICRO");
  }
  if (quantization.zero_point() != Lowest(layer.output_type)) {
    return WrongField("softmax.output.quantization.zero_points",
                      Text(quantization.zero_points), Lowest(layer.output_type),
                      " with arithmetic LITERT or TFLITE_MICRO");
  }
  return absl::OkStatus();
}

// `layer` has beta as its factor.
absl::Status FillTable(const SoftmaxSpec& spec, const TensorInfo& input,
                       Softmax& layer) {
  const float input_scale = input.quantization.scale();
  const float output_scale = spec.output.quantization.scale();
  const float step = input_scale * layer.factor;
  if (step == 0 || std::isinf(step)) {
    return WrongField("softmax.beta", Text(layer.factor),
                      "a value whose product with the input's scale, ",
                      Text(input_scale), ", is finite and above 0 in float32");
  }
  if (layer.method == Softmax::Method::kFixedPoint) {
    const FixedPoint fixed = ToFixedPoint(
        std::ldexp(double{input_scale} * layer.factor, kLogitBits));
    layer.fixed_exponentials = FixedExponentials(fixed.multiplier, fixed.shift);
  } else if (layer.method == Softmax::Method::kQuotient) {
    layer.exponentials =
        OnnxRuntimeTable(step, DimensionsOf(input).image.channels);
    layer.factor = std::floor(1 / output_scale);
  } else {
    layer.exponentials = Tabulate([&](int distance) {
      return std::exp(double{-step * static_cast<float>(distance)});
    });
    layer.factor = output_scale;
  }
  return absl::OkStatus();
}

Softmax::Method MethodOf(DataType type, Arithmetic arithmetic) {
  if (IsFloat(type)) return Softmax::Method::kFloat;
  switch (arithmetic) {
    case Arithmetic::kLiteRt:
    case Arithmetic::kTfliteMicro:
      return Softmax::Method::kFixedPoint;
    case Arithmetic::kXnnpack:
      return Softmax::Method::kReciprocal;
    case Arithmetic::kUnspecified:
    case Arithmetic::kOnnxRuntime:
      break;
  }
  return Softmax::Method::kQuotient;
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const SoftmaxSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget) {
  QCONV_RETURN_IF_ERROR(CheckReducedInput(input, "softmax"));
  QCONV_RETURN_IF_ERROR(CheckPerTensor(input.quantization, "input"));
  const bool quantized = Is8Bit(input.data_type);
  const DataType type = TypeOr(spec.output.data_type, input.data_type);
  if (quantized ? !Is8Bit(type) : !IsFloat(type)) {
    return WrongField("softmax.output.data_type", Text(type),
                      quantized ? "INT8 or UINT8 for an 8-bit input"
                                : "FLOAT32 or FLOAT16 for a float input");
  }
  Softmax layer;
  layer.method = MethodOf(input.data_type, spec.arithmetic);
  layer.input_type = input.data_type;
  layer.output_type = type;
  layer.factor = spec.beta.value_or(1);
  if (!std::isnormal(layer.factor) || layer.factor < 0) {
    return WrongField("softmax.beta", Text(layer.factor),
                      "a finite value of at least 2^-126");
  }
  QCONV_ASSIGN_OR_RETURN(layer.range,
                         CheckOutput(spec.output, type, "softmax.output"));
  if (quantized) {
    QCONV_RETURN_IF_ERROR(CheckOutputScale(spec.output, layer));
    QCONV_RETURN_IF_ERROR(
        budget.Reserve(kTableSize * sizeof(float), "softmax"));
    QCONV_RETURN_IF_ERROR(FillTable(spec, input, layer));
  }
  return CheckedLayer{
      .layer = std::move(layer),
      .output_type = type,
      .output_quantization = StatedQuantization(spec.output, type)};
}

absl::StatusOr<Geometry> GeometryOf(const Softmax& /*layer*/,
                                    InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const Softmax& /*layer*/, const Geometry& geometry) {
  // One pass finds the largest element, one the sum, and one the quotients.
  constexpr int kPasses = 3;
  return SaturatingProduct({geometry.input.pixels(),
                            RoundUp(geometry.input.channels, kVectorChannels),
                            kPasses});
}

}  // namespace qconv
