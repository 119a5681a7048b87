#include "proto/convert/convert.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/unknown_field_set.h"

namespace qconv {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Returns what is unknown in `message`, worded to follow the message's path.
// It recurses no deeper than the schema, in which no message holds itself.
// NOLINTNEXTLINE(misc-no-recursion)
std::optional<std::string> FindUnknown(const Message& message) {
  // First, as it explains whatever else is unknown.
  if (const auto* model =
          google::protobuf::DynamicCastMessage<v1::Model>(&message);
      model != nullptr && (model->format_version() < 0 ||
                           model->format_version() > kFormatVersion)) {
    return absl::StrCat(".format_version is ", model->format_version(),
                        "; expected 0 to ", kFormatVersion,
                        ", the formats that this release opens");
  }
  const auto& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message);
      !unknown.empty()) {
    return absl::StrCat(" has field number ", unknown.field(0).number(),
                        "; expected only the fields of ", message.GetTypeName(),
                        " that this release knows");
  }
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const auto* enum_type = field->enum_type();
    if (enum_type == nullptr && field->message_type() == nullptr) continue;
    const bool repeated = field->is_repeated();
    const int count = repeated ? reflection.FieldSize(message, field) : 1;
    for (int i = 0; i < count; ++i) {
      std::optional<std::string> problem;
      if (enum_type == nullptr) {
        problem = FindUnknown(
            repeated ? reflection.GetRepeatedMessage(message, field, i)
                     : reflection.GetMessage(message, field));
      } else if (const int value =
                     repeated
                         ? reflection.GetRepeatedEnumValue(message, field, i)
                         : reflection.GetEnumValue(message, field);
                 enum_type->FindValueByNumber(value) == nullptr) {
        problem =
            absl::StrCat(" is ", value, "; expected a value of ",
                         enum_type->full_name(), " that this release knows");
      }
      if (!problem) continue;
      return absl::StrCat(".", field->name(),
                          repeated ? absl::StrCat("[", i, "]") : "", *problem);
    }
  }
  return std::nullopt;
}

template <typename Repeated>
auto ToVector(const Repeated& values) {
  return std::vector<typename Repeated::value_type>(values.begin(),
                                                    values.end());
}

std::span<const uint8_t> ToBytes(const std::string& data) {
  return {reinterpret_cast<const uint8_t*>(data.data()), data.size()};
}

template <typename T>
std::optional<T> If(bool present, T value) {
  return present ? std::optional(std::move(value)) : std::nullopt;
}

using qconv::FromProto;

Quantization FromProto(const v1::Quantization& proto) {
  return {.scales = ToVector(proto.scales()),
          .zero_points = ToVector(proto.zero_points()),
          .axis = If(proto.has_axis(), proto.axis())};
}

// v1::Tensor and v1::TensorInfo share these fields.
template <typename Proto>
TensorInfo ReadInfo(const Proto& proto) {
  return {.name = proto.name(),
          .data_type = static_cast<DataType>(proto.data_type()),
          .shape = ToVector(proto.shape()),
          .layout = static_cast<Layout>(proto.layout()),
          .quantization = FromProto(proto.quantization()),
          .bit_order = static_cast<BitOrder>(proto.bit_order())};
}

template <typename Proto>
void WriteInfo(const TensorInfo& info, Proto* proto) {
  proto->set_name(info.name);
  proto->set_data_type(static_cast<v1::DataType>(info.data_type));
  proto->mutable_shape()->Assign(info.shape.begin(), info.shape.end());
  proto->set_layout(static_cast<v1::Layout>(info.layout));
  proto->set_bit_order(static_cast<v1::BitOrder>(info.bit_order));
  proto->clear_quantization();
  if (info.quantization.empty()) return;
  const auto& [scales, zero_points, axis] = info.quantization;
  v1::Quantization& quantization = *proto->mutable_quantization();
  quantization.mutable_scales()->Assign(scales.begin(), scales.end());
  quantization.mutable_zero_points()->Assign(zero_points.begin(),
                                             zero_points.end());
  if (axis) quantization.set_axis(*axis);
}

WindowSpec FromProto(const v1::Window& proto) {
  return {.strides = ToVector(proto.strides()),
          .dilations = ToVector(proto.dilations()),
          .pads = ToVector(proto.pads()),
          .auto_pad = static_cast<AutoPad>(proto.auto_pad())};
}

OutputSpec FromProto(const v1::OutputSpec& proto) {
  return {.data_type = static_cast<DataType>(proto.data_type()),
          .quantization = FromProto(proto.quantization()),
          .min = If(proto.has_min(), proto.min()),
          .max = If(proto.has_max(), proto.max())};
}

QuantizeSpec FromProto(const v1::Quantize& proto) {
  return {.output = FromProto(proto.output()),
          .inverse_scales = ToVector(proto.inverse_scales()),
          .ties_away = proto.ties_away()};
}

DequantizeSpec FromProto(const v1::Dequantize& proto) {
  return {.data_type = static_cast<DataType>(proto.data_type()),
          .quantization = FromProto(proto.quantization())};
}

ElementwiseSpec FromProto(const v1::Elementwise& proto) {
  return {.op = static_cast<Operator>(proto.op()),
          .constant = If(proto.has_constant(), FromProto(proto.constant())),
          .constant_first = proto.constant_first(),
          .activation = static_cast<Activation>(proto.activation()),
          .output = FromProto(proto.output()),
          .arithmetic = static_cast<Arithmetic>(proto.arithmetic())};
}

RequantizeSpec FromProto(const v1::Requantize& proto) {
  return {.output = FromProto(proto.output()),
          .arithmetic = static_cast<Arithmetic>(proto.arithmetic())};
}

TableSpec FromProto(const v1::Table& proto) {
  return {.entries = ToBytes(proto.entries()),
          .output = FromProto(proto.output())};
}

ActivateSpec FromProto(const v1::Activate& proto) {
  return {.activation = static_cast<Activation>(proto.activation()),
          .min = If(proto.has_min(), proto.min()),
          .max = If(proto.has_max(), proto.max()),
          .function = static_cast<FloatFunction>(proto.function())};
}

SignSpec FromProto(const v1::Sign& proto) {
  return {.data_type = static_cast<DataType>(proto.data_type()),
          .zero_is_positive = proto.zero_is_positive()};
}

MaxPoolSpec FromProto(const v1::MaxPool& proto) {
  return {.kernel = ToVector(proto.kernel()),
          .window = FromProto(proto.window()),
          .ceil_mode = proto.ceil_mode(),
          .activation = static_cast<Activation>(proto.activation())};
}

AveragePoolSpec FromProto(const v1::AveragePool& proto) {
  return {.kernel = ToVector(proto.kernel()),
          .window = FromProto(proto.window()),
          .ceil_mode = proto.ceil_mode(),
          .activation = static_cast<Activation>(proto.activation()),
          .count_padding = proto.count_padding(),
          .output = FromProto(proto.output()),
          .arithmetic = static_cast<Arithmetic>(proto.arithmetic())};
}

MeanSpec FromProto(const v1::Mean& proto) {
  return {.axes = ToVector(proto.axes()),
          .keep_axes = proto.keep_axes(),
          .output = FromProto(proto.output()),
          .arithmetic = static_cast<Arithmetic>(proto.arithmetic())};
}

FullyConnectedSpec FromProto(const v1::FullyConnected& proto) {
  return {.weights = If(proto.has_weights(), FromProto(proto.weights())),
          .bias = If(proto.has_bias(), FromProto(proto.bias())),
          .activation = static_cast<Activation>(proto.activation()),
          .output = FromProto(proto.output()),
          .rounding = static_cast<Rounding>(proto.rounding()),
          .multipliers = ToVector(proto.multipliers()),
          .shifts = ToVector(proto.shifts()),
          .wrap_sums = proto.wrap_sums(),
          .wide_bias = ToVector(proto.wide_bias()),
          .dynamic_quantization =
              static_cast<DynamicQuantization>(proto.dynamic_quantization())};
}

SoftmaxSpec FromProto(const v1::Softmax& proto) {
  return {.beta = If(proto.has_beta(), proto.beta()),
          .output = FromProto(proto.output()),
          .arithmetic = static_cast<Arithmetic>(proto.arithmetic())};
}

ConcatenateSpec FromProto(const v1::Concatenate& proto) {
  return {.axis = proto.axis(),
          .output = FromProto(proto.output()),
          .arithmetic = static_cast<Arithmetic>(proto.arithmetic())};
}

PadSpec FromProto(const v1::Pad& proto) {
  return {.before = ToVector(proto.before()),
          .after = ToVector(proto.after()),
          .value = If(proto.has_value(), proto.value())};
}

ReshapeSpec FromProto(const v1::Reshape& proto) {
  return {.shape = ToVector(proto.shape()),
          .layout = static_cast<Layout>(proto.layout())};
}

TransposeSpec FromProto(const v1::Transpose& proto) {
  return {.permutation = ToVector(proto.permutation()),
          .layout = static_cast<Layout>(proto.layout())};
}

SliceSpec FromProto(const v1::Slice& proto) {
  return {.starts = ToVector(proto.starts()),
          .sizes = ToVector(proto.sizes()),
          .steps = ToVector(proto.steps()),
          .ends = ToVector(proto.ends())};
}

ResizeSpec FromProto(const v1::Resize& proto) {
  return {.sizes = ToVector(proto.sizes()),
          .scales = ToVector(proto.scales()),
          .coordinates = static_cast<Coordinates>(proto.coordinates()),
          .nearest = static_cast<Nearest>(proto.nearest()),
          .arithmetic = static_cast<Arithmetic>(proto.arithmetic())};
}

ResizeBilinearSpec FromProto(const v1::ResizeBilinear& proto) {
  return {.sizes = ToVector(proto.sizes()),
          .scales = ToVector(proto.scales()),
          .coordinates = static_cast<Coordinates>(proto.coordinates()),
          .arithmetic = static_cast<Arithmetic>(proto.arithmetic()),
          .truncate = proto.truncate()};
}

ArgMaxSpec FromProto(const v1::ArgMax& proto) {
  return {.axis = proto.axis(),
          .keep_axis = proto.keep_axis(),
          .data_type = static_cast<DataType>(proto.data_type()),
          .smallest = proto.smallest(),
          .last = proto.last(),
          .skip_nan = proto.skip_nan()};
}

CastSpec FromProto(const v1::Cast& proto) {
  return {.data_type = static_cast<DataType>(proto.data_type())};
}

MatMulSpec FromProto(const v1::MatMul& proto) {
  return {.output = FromProto(proto.output()),
          .rounding = static_cast<Rounding>(proto.rounding())};
}

LayerNormSpec FromProto(const v1::LayerNorm& proto) {
  return {.scales = ToVector(proto.scales()),
          .offsets = ToVector(proto.offsets()),
          .epsilon = If(proto.has_epsilon(), proto.epsilon()),
          .output = FromProto(proto.output())};
}

DetectBoxesSpec FromProto(const v1::DetectBoxes& proto) {
  return {.anchors = ToVector(proto.anchors()),
          .divisors = ToVector(proto.divisors()),
          .background_classes = proto.background_classes(),
          .min_score = proto.min_score(),
          .max_overlap = proto.max_overlap(),
          .max_detections = proto.max_detections(),
          .max_per_class = proto.max_per_class()};
}

RearrangeSpec FromProto(const v1::Rearrange& proto) {
  RearrangeSpec spec = {.layout = static_cast<Layout>(proto.layout())};
  for (const auto& split : proto.splits())
    spec.splits.push_back(ToVector(split.sizes()));
  for (const auto& join : proto.joins())
    spec.joins.push_back(ToVector(join.factors()));
  return spec;
}

GatherSpec FromProto(const v1::Gather& proto) {
  return {.axis = proto.axis(),
          .indices = If(proto.has_indices(), FromProto(proto.indices()))};
}

LayerSpec LayerOf(const v1::Node& node) {
  switch (node.layer_case()) {
    case v1::Node::kConv:
      return FromProto(node.conv());
    case v1::Node::kBinaryConv:
      return FromProto(node.binary_conv());
    case v1::Node::kQuantize:
      return FromProto(node.quantize());
    case v1::Node::kDequantize:
      return FromProto(node.dequantize());
    case v1::Node::kElementwise:
      return FromProto(node.elementwise());
    case v1::Node::kRequantize:
      return FromProto(node.requantize());
    case v1::Node::kTable:
      return FromProto(node.table());
    case v1::Node::kActivate:
      return FromProto(node.activate());
    case v1::Node::kSign:
      return FromProto(node.sign());
    case v1::Node::kMaxPool:
      return FromProto(node.max_pool());
    case v1::Node::kAveragePool:
      return FromProto(node.average_pool());
    case v1::Node::kMean:
      return FromProto(node.mean());
    case v1::Node::kFullyConnected:
      return FromProto(node.fully_connected());
    case v1::Node::kSoftmax:
      return FromProto(node.softmax());
    case v1::Node::kConcatenate:
      return FromProto(node.concatenate());
    case v1::Node::kPad:
      return FromProto(node.pad());
    case v1::Node::kReshape:
      return FromProto(node.reshape());
    case v1::Node::kTranspose:
      return FromProto(node.transpose());
    case v1::Node::kSlice:
      return FromProto(node.slice());
    case v1::Node::kResize:
      return FromProto(node.resize());
    case v1::Node::kResizeBilinear:
      return FromProto(node.resize_bilinear());
    case v1::Node::kArgMax:
      return FromProto(node.arg_max());
    case v1::Node::kCast:
      return FromProto(node.cast());
    case v1::Node::kMatMul:
      return FromProto(node.mat_mul());
    case v1::Node::kLayerNorm:
      return FromProto(node.layer_norm());
    case v1::Node::kDetectBoxes:
      return FromProto(node.detect_boxes());
    case v1::Node::kRearrange:
      return FromProto(node.rearrange());
    case v1::Node::kGather:
      return FromProto(node.gather());
    case v1::Node::LAYER_NOT_SET:
      break;
  }
  return {};
}

}  // namespace

absl::Status CheckKnownFields(const Message& message) {
  const std::optional<std::string> problem = FindUnknown(message);
  if (!problem) return absl::OkStatus();
  return absl::InvalidArgumentError(problem->starts_with('.')
                                        ? problem->substr(1)
                                        : "the message" + *problem);
}

TensorView FromProto(const v1::Tensor& tensor) {
  return {ReadInfo(tensor), ToBytes(tensor.data())};
}

ConvSpec FromProto(const v1::Conv& conv) {
  ConvSpec spec;
  if (conv.has_weights()) spec.weights = FromProto(conv.weights());
  if (conv.has_bias()) spec.bias = FromProto(conv.bias());
  spec.window = FromProto(conv.window());
  spec.groups = conv.groups();
  spec.flip_kernel = conv.flip_kernel();
  spec.activation = static_cast<Activation>(conv.activation());
  spec.output = FromProto(conv.output());
  spec.rounding = static_cast<Rounding>(conv.rounding());
  spec.multipliers = ToVector(conv.multipliers());
  spec.shifts = ToVector(conv.shifts());
  spec.wrap_sums = conv.wrap_sums();
  spec.wide_bias = ToVector(conv.wide_bias());
  spec.dynamic_quantization =
      static_cast<DynamicQuantization>(conv.dynamic_quantization());
  return spec;
}

BinaryConvSpec FromProto(const v1::BinaryConv& conv) {
  BinaryConvSpec spec;
  if (conv.has_weights()) spec.weights = FromProto(conv.weights());
  spec.window = FromProto(conv.window());
  spec.groups = conv.groups();
  spec.pad_mode = static_cast<PadMode>(conv.pad_mode());
  spec.zero_is_positive = conv.zero_is_positive();
  spec.scales = ToVector(conv.scales());
  spec.offsets = ToVector(conv.offsets());
  spec.output = FromProto(conv.output());
  return spec;
}

ModelSpec FromProto(const v1::Model& model) {
  ModelSpec spec;
  for (const v1::TensorInfo& input : model.inputs()) {
    spec.inputs.push_back(ReadInfo(input));
  }
  for (const v1::Node& node : model.nodes()) {
    spec.nodes.push_back(
        {node.name(), ToVector(node.inputs()), node.output(), LayerOf(node)});
  }
  spec.outputs = ToVector(model.outputs());
  return spec;
}

SelectionSpec FromProto(const v1::Inspection& inspection) {
  return {.tensors = ToVector(inspection.tensors()),
          .all_tensors = inspection.all_tensors(),
          .accumulators = ToVector(inspection.accumulators())};
}

void ToProto(const TensorInfo& info, v1::TensorInfo* proto) {
  WriteInfo(info, proto);
}

void ToProto(const TensorInfo& info, v1::Tensor* proto) {
  WriteInfo(info, proto);
}

}  // namespace qconv
