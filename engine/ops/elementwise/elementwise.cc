#include "engine/ops/elementwise/elementwise.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/ops/elementwise/arithmetic.h"
#include "engine/tensor/channels_last.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/shared_array.h"

namespace qconv {
namespace {

constexpr std::string_view kConstant = "elementwise.constant";

absl::Status CheckOptions(const ElementwiseSpec& spec, LayerInputs inputs) {
  if (inputs.size() != (spec.constant ? 1 : 2)) {
    return WrongField("the number of inputs", inputs.size(),
                      "2 for elementwise, or 1 with elementwise.constant");
  }
  if (spec.constant_first && !spec.constant) {
    return WrongField("elementwise.constant_first", "true",
                      "false without elementwise.constant");
  }
  if (spec.op == Operator::kUnspecified) {
    return WrongField("elementwise.op", "unset",
                      "ADD, SUBTRACT, MULTIPLY or another operator");
  }
  if (spec.activation != Activation::kNone &&
      spec.activation != Activation::kRelu &&
      spec.activation != Activation::kRelu6) {
    return WrongField("elementwise.activation", Text(spec.activation),
                      "RELU, RELU6 or none");
  }
  const DataType type = inputs[0]->data_type;
  const bool takes_bytes = spec.op <= Operator::kMultiply;
  if (!IsFloat(type) && !(takes_bytes && Is8Bit(type))) {
    return WrongField(
        "inputs[0].data_type", Text(type),
        takes_bytes ? "an 8-bit or float type for " : "FLOAT32 or FLOAT16 for ",
        takes_bytes ? ElementwiseSpec::kName : Text(spec.op));
  }
  if (TypeOr(spec.output.data_type, type) != type) {
    return WrongField("elementwise.output.data_type",
                      Text(spec.output.data_type), "the operands', ",
                      Text(type));
  }
  return absl::OkStatus();
}

// The constant as a batch of one, of the input's rank and order of axes.
absl::StatusOr<TensorView> AlignConstant(TensorView constant,
                                         const TensorInfo& input) {
  TensorInfo& info = constant.info;
  const size_t rank = input.shape.size();
  if (info.shape.size() > rank ||
      (info.shape.size() == rank && info.shape[0] != 1)) {
    return WrongField(absl::StrCat(kConstant, ".shape"), Text(info.shape),
                      "at most the input's ", rank,
                      " dimensions, and 1 for the batch");
  }
  const Layout plain =
      input.layout == Layout::kNc4hw4 ? Layout::kNchw : input.layout;
  if (info.layout == Layout::kUnspecified) {
    info.layout = plain;
  } else if (info.shape.size() != 4 ||
             (info.layout != plain && info.layout != input.layout)) {
    return WrongField(absl::StrCat(kConstant, ".layout"), Text(info.layout),
                      "none, or the input's with 4 dimensions");
  }
  info.shape.insert(info.shape.begin(), rank - info.shape.size(), 1);
  QCONV_RETURN_IF_ERROR(
      CheckTensor(constant, TensorRole::kActivation, kConstant));
  return constant;
}

SharedArray<uint8_t> ConstantImage(const TensorView& constant) {
  const auto bytes_of = [](const auto& elements) {
    const auto* first = reinterpret_cast<const uint8_t*>(elements.data());
    return SharedArray(
        std::vector(first, first + elements.size() * sizeof(elements[0])));
  };
  if (constant.info.data_type == DataType::kFloat32)
    return bytes_of(ToChannelsLast<uint32_t>(constant));
  if (constant.info.data_type == DataType::kFloat16)
    return bytes_of(ToChannelsLast<uint16_t>(constant));
  return SharedArray(ToChannelsLast<uint8_t>(constant));
}

// Returns the output's shape. `field` names `other`.
absl::StatusOr<std::vector<int64_t>> Broadcast(const TensorInfo& input,
                                               const TensorInfo& other,
                                               std::string_view field) {
  const auto wrong = [&](std::string_view expected) {
    return WrongField(absl::StrCat(field, ".shape"), Text(other.shape),
                      expected, ", beside the first input's ",
                      Text(input.shape));
  };
  if (other.shape.size() != input.shape.size())
    return wrong("as many dimensions");
  std::vector<int64_t> shape = input.shape;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    const int64_t size = other.shape[axis];
    if (size == 1) continue;
    if (shape[axis] == 1 || shape[axis] == kAnySize) shape[axis] = size;
    if (size != kAnySize && size != shape[axis])
      return wrong("sizes that are equal or 1");
  }
  if (shape.size() <= 4) return shape;
  // Between the batch and the channels, an image of this rank is one row.
  for (const TensorInfo* operand : {&input, &other}) {
    if (DimensionsOf(*operand).image.width != 1 &&
        !std::equal(shape.begin() + 1, shape.end() - 1,
                    operand->shape.begin() + 1)) {
      return wrong(
          "the axes between the first and the last to be broadcast all "
          "together or not at all");
    }
  }
  return shape;
}

// As ArithmeticOfPair takes it, for a batch of one.
bool RepeatsInnermost(const TensorInfo& operand,
                      const std::vector<int64_t>& output_shape) {
  size_t axis = output_shape.size() - 1;
  while (axis > 0 && output_shape[axis] == 1) --axis;
  return axis == 0 || operand.shape[axis] == 1;
}

absl::Status FoldActivation(const ElementwiseSpec& spec, ByteFormat output,
                            OutputRange& range) {
  if (spec.activation == Activation::kNone) return absl::OkStatus();
  const int top = spec.activation == Activation::kRelu6
                      ? QuantizedSix(spec.arithmetic, output)
                      : range.max;
  const bool too_low = range.max < output.zero_point;
  if (too_low || range.min > top) {
    return WrongField(
        too_low ? "elementwise.output.max" : "elementwise.output.min",
        too_low ? range.max : range.min, too_low ? "at least " : "at most ",
        too_low ? output.zero_point : top, " with activation ",
        Text(spec.activation));
  }
  range.min = std::max(range.min, output.zero_point);
  range.max = std::min(range.max, top);
  return absl::OkStatus();
}

// Completes an 8-bit `layer`, of `left op right`.
absl::Status SetByteArithmetic(const ElementwiseSpec& spec,
                               const TensorInfo& left, const TensorInfo& right,
                               const std::vector<int64_t>& output_shape,
                               Elementwise& layer) {
  const Quantization& stated = spec.output.quantization;
  const ByteFormat output = ByteFormat::Of(layer.type, stated);
  const ByteFormat a = ByteFormat::Of(layer.type, left.quantization);
  const ByteFormat b = ByteFormat::Of(layer.type, right.quantization);
  const float largest = std::max(a.scale, b.scale);
  if (stated.scales.empty() && (a.scale != 1 || b.scale != 1)) {
    return WrongField("elementwise.output.quantization.scales", "empty",
                      "a scale, as the operands have them");
  }
  if (spec.op != Operator::kMultiply &&
      largest / output.scale >= kSumScaleRatioBound) {
    return WrongField(
        "elementwise.output.quantization.scales[0]", Text(output.scale),
        "more than 2^-19 times an operand's scale, ", Text(largest));
  }
  const PairArithmetic pair =
      ArithmeticOfPair(spec.arithmetic, spec.op, a, b, output,
                       RepeatsInnermost(left, output_shape));
  layer.bytes = pair.bytes;
  layer.swapped = layer.swapped != pair.swapped;
  return FoldActivation(spec, output, layer.range);
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const ElementwiseSpec& spec,
                                   LayerInputs inputs, ModelBudget& budget) {
  QCONV_RETURN_IF_ERROR(CheckOptions(spec, inputs));
  const TensorInfo& input = *inputs[0];
  const DataType type = input.data_type;
  TensorView constant;
  if (spec.constant) {
    QCONV_ASSIGN_OR_RETURN(constant, AlignConstant(*spec.constant, input));
  }
  const TensorInfo& other = spec.constant ? constant.info : *inputs[1];
  const std::string_view field = spec.constant ? kConstant : "inputs[1]";
  if (other.data_type != type) {
    return WrongField(absl::StrCat(field, ".data_type"), Text(other.data_type),
                      "the first input's, ", Text(type));
  }
  if (!spec.constant && other.shape.size() == input.shape.size() &&
      other.layout != input.layout) {
    return WrongField("inputs[1].layout", Text(other.layout),
                      "the first input's, ", Text(input.layout));
  }
  QCONV_RETURN_IF_ERROR(CheckPerTensor(input.quantization, "inputs[0]"));
  QCONV_RETURN_IF_ERROR(CheckPerTensor(other.quantization, field));
  QCONV_ASSIGN_OR_RETURN(std::vector<int64_t> shape,
                         Broadcast(input, other, field));

  Elementwise layer = {
      .op = spec.op,
      .type = type,
      .swapped = spec.constant_first,
      .stated_shapes = {DimensionsOf(input).image, DimensionsOf(other).image}};
  QCONV_ASSIGN_OR_RETURN(layer.range,
                         CheckOutput(spec.output, type, "elementwise.output"));
  if (Is8Bit(type)) {
    QCONV_RETURN_IF_ERROR(
        SetByteArithmetic(spec, spec.constant_first ? other : input,
                          spec.constant_first ? input : other, shape, layer));
  } else {
    layer.activation = spec.activation;
  }
  if (spec.constant) {
    QCONV_RETURN_IF_ERROR(budget.Reserve(std::ssize(constant.data), kConstant));
    layer.constant = ConstantImage(constant);
  }
  return CheckedLayer{
      .layer = std::move(layer),
      .output_type = type,
      .output_quantization = StatedQuantization(spec.output, type),
      .output_shape = std::move(shape),
      .output_layout = input.layout};
}

absl::StatusOr<Geometry> GeometryOf(const Elementwise& layer,
                                    InputShapes inputs) {
  const auto& stated = layer.stated_shapes;
  const ImageShape& other = inputs.size() > 1 ? inputs[1] : stated[1];
  Geometry geometry = {.input = inputs[0], .output = inputs[0]};
  const auto match = [&](int64_t ImageShape::* axis, std::string_view name) {
    int64_t& size = geometry.output.*axis;
    if (stated[1].*axis == 1) return absl::OkStatus();
    if (stated[0].*axis == 1 || size == kAnySize) size = other.*axis;
    if (other.*axis == kAnySize || other.*axis == size) return absl::OkStatus();
    return WrongField(
        absl::StrCat(inputs.size() > 1 ? "inputs[1]" : "elementwise.constant",
                     ".shape: the ", name),
        other.*axis, "the first input's, ", size,
        ", as only a size that the model fixes at 1 is broadcast");
  };
  QCONV_RETURN_IF_ERROR(match(&ImageShape::height, "height"));
  QCONV_RETURN_IF_ERROR(match(&ImageShape::width, "width"));
  QCONV_RETURN_IF_ERROR(match(&ImageShape::channels, "channel count"));
  return geometry;
}

int64_t WorkOf(const Elementwise& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
