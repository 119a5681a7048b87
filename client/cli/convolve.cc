// `qconv convolve`.

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "client/cli/npy.h"
#include "client/cli/report.h"
#include "client/cli/tensor_files.h"
#include "qconv/model_file.h"

namespace qconv::cli {
namespace {

// A single number stands for `repeat` equal ones.
template <typename T>
absl::Status SetNumbers(std::string_view flag, const NumberList& text,
                        google::protobuf::RepeatedField<T>* field,
                        int repeat = 1) {
  QCONV_ASSIGN_OR_RETURN(const std::vector<T> numbers,
                         ReadNumbers<T>(flag, text));
  field->Assign(numbers.begin(), numbers.end());
  if (numbers.size() == 1) field->Resize(repeat, numbers.front());
  return absl::OkStatus();
}

// Owner is a Tensor or an OutputSpec.
template <typename Owner>
absl::Status SetQuantization(std::string_view prefix,
                             const QuantizationFlags& flags, Owner* owner) {
  if (flags.scale.empty() && flags.zero_point.empty()) return absl::OkStatus();
  v1::Quantization* const quantization = owner->mutable_quantization();
  QCONV_RETURN_IF_ERROR(SetNumbers(absl::StrCat(prefix, "_scale"), flags.scale,
                                   quantization->mutable_scales()));
  return SetNumbers(absl::StrCat(prefix, "_zero_point"), flags.zero_point,
                    quantization->mutable_zero_points());
}

absl::Status Check4D(const std::string& path, const v1::Tensor& tensor,
                     v1::Layout layout) {
  if (tensor.shape_size() == 4) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": shape: got ",
                   ShapeText({tensor.shape().begin(), tensor.shape().end()}),
                   ", expected the four axes of ", ShortName(layout)));
}

int64_t WeightsAxis(const v1::Tensor& weights, char letter) {
  return weights.shape(
      static_cast<int>(ShortName(weights.layout()).find(letter)));
}

absl::StatusOr<v1::Tensor> ReadWeights(const ConvolveFlags& flags) {
  QCONV_ASSIGN_OR_RETURN(v1::Tensor weights,
                         flags.binary
                             ? ReadSigns(flags.weights, flags.weights_layout)
                             : ReadTensor(flags.weights, flags.weights_layout));
  QCONV_RETURN_IF_ERROR(Check4D(flags.weights, weights, flags.weights_layout));
  if (!flags.binary && weights.data_type() == v1::DATA_TYPE_BIT) {
    return absl::InvalidArgumentError(
        absl::StrCat(flags.weights, ": dtype: got bool, which needs --binary"));
  }
  QCONV_RETURN_IF_ERROR(
      SetQuantization("--weights", flags.weights_quantization, &weights));
  return weights;
}

absl::StatusOr<v1::Tensor> ReadInput(const ConvolveFlags& flags,
                                     const v1::Tensor& weights) {
  const int64_t channels =
      SaturatingProduct({WeightsAxis(weights, 'I'), flags.groups});
  QCONV_ASSIGN_OR_RETURN(v1::Tensor input,
                         ReadTensor(flags.input, flags.layout, channels));
  QCONV_RETURN_IF_ERROR(Check4D(flags.input, input, flags.layout));
  QCONV_RETURN_IF_ERROR(
      SetQuantization("--input", flags.input_quantization, &input));
  return input;
}

absl::Status SetWindow(const ConvolveFlags& flags, v1::Window* window) {
  window->set_auto_pad(flags.auto_pad);
  QCONV_RETURN_IF_ERROR(
      SetNumbers("--strides", flags.strides, window->mutable_strides(), 2));
  QCONV_RETURN_IF_ERROR(SetNumbers("--dilations", flags.dilations,
                                   window->mutable_dilations(), 2));
  return SetNumbers("--pads", flags.pads, window->mutable_pads(), 4);
}

absl::Status SetOutput(const ConvolveFlags& flags, v1::OutputSpec* output) {
  output->set_data_type(flags.output_type);
  if (flags.output_min) output->set_min(*flags.output_min);
  if (flags.output_max) output->set_max(*flags.output_max);
  return SetQuantization("--output", flags.output_quantization, output);
}

// The fields that only a Conv has. Its weights are set.
absl::Status SetOwnFields(const ConvolveFlags& flags, v1::Conv* conv) {
  conv->set_flip_kernel(flags.flip_kernel);
  conv->set_wrap_sums(flags.wrap_sums);
  conv->set_activation(flags.activation);
  conv->set_rounding(flags.rounding);
  QCONV_RETURN_IF_ERROR(SetNumbers("--multipliers", flags.multipliers,
                                   conv->mutable_multipliers()));
  QCONV_RETURN_IF_ERROR(
      SetNumbers("--shifts", flags.shifts, conv->mutable_shifts()));
  if (flags.bias.empty()) return absl::OkStatus();
  const v1::Layout bias_layout = flags.bias_layout == v1::LAYOUT_UNSPECIFIED
                                     ? flags.layout
                                     : flags.bias_layout;
  QCONV_ASSIGN_OR_RETURN(
      *conv->mutable_bias(),
      ReadTensor(flags.bias, bias_layout, WeightsAxis(conv->weights(), 'O')));
  return absl::OkStatus();
}

absl::Status SetOwnFields(const ConvolveFlags& flags, v1::BinaryConv* conv) {
  conv->set_pad_mode(flags.pad_mode);
  conv->set_zero_is_positive(flags.zero_is_positive);
  QCONV_RETURN_IF_ERROR(
      SetNumbers("--scales", flags.scales, conv->mutable_scales()));
  return SetNumbers("--offsets", flags.offsets, conv->mutable_offsets());
}

// Layer is a Conv or a BinaryConv.
template <typename Layer>
absl::Status SetLayerAndInput(const ConvolveFlags& flags, Layer* layer,
                              v1::Tensor* input) {
  layer->set_groups(flags.groups);
  QCONV_RETURN_IF_ERROR(SetWindow(flags, layer->mutable_window()));
  QCONV_RETURN_IF_ERROR(SetOutput(flags, layer->mutable_output()));
  QCONV_ASSIGN_OR_RETURN(*layer->mutable_weights(), ReadWeights(flags));
  QCONV_ASSIGN_OR_RETURN(*input, ReadInput(flags, layer->weights()));
  return SetOwnFields(flags, layer);
}

// The request's layer as a model that takes any batch, height and width, unless
// a bias for each output pixel fixes them.
v1::Model ToModel(const v1::ConvolveRequest& request) {
  v1::Model model;
  const v1::Tensor& example = request.input();
  v1::TensorInfo* const input = model.add_inputs();
  input->set_name("input");
  input->set_data_type(example.data_type());
  input->set_layout(example.layout());
  if (example.has_quantization())
    *input->mutable_quantization() = example.quantization();
  *input->mutable_shape() = example.shape();

  const v1::Tensor& bias = request.conv().bias();
  const bool full_bias = bias.shape_size() == 4;
  if (!full_bias || bias.shape(0) == 1) input->set_shape(0, -1);
  if (!full_bias) {
    const int height_axis = example.layout() == v1::LAYOUT_NHWC ? 1 : 2;
    input->set_shape(height_axis, -1);
    input->set_shape(height_axis + 1, -1);
  }

  v1::Node* const node = model.add_nodes();
  node->add_inputs("input");
  node->set_output("output");
  if (request.has_binary_conv()) {
    *node->mutable_binary_conv() = request.binary_conv();
  } else {
    *node->mutable_conv() = request.conv();
  }
  model.add_outputs("output");
  return model;
}

absl::Status CheckOutputsOf(const Session& session,
                            const ConvolveFlags& flags) {
  std::vector<std::string> kept = session.credential_files;
  kept.insert(kept.end(),
              {flags.input, flags.weights, flags.bias, flags.strides,
               flags.dilations, flags.pads, flags.multipliers, flags.shifts,
               flags.scales, flags.offsets});
  for (const QuantizationFlags& lists :
       {flags.input_quantization, flags.weights_quantization,
        flags.output_quantization}) {
    kept.insert(kept.end(), {lists.scale, lists.zero_point});
  }
  return CheckOutputs(std::array{flags.output, flags.save_model}, kept);
}

}  // namespace

absl::Status Convolve(const Session& session, const ConvolveFlags& flags) {
  QCONV_RETURN_IF_ERROR(CheckOutputsOf(session, flags));
  v1::ConvolveRequest request;
  request.set_device(flags.device);
  request.set_priority(flags.priority);
  v1::Tensor* const input = request.mutable_input();
  QCONV_RETURN_IF_ERROR(
      flags.binary
          ? SetLayerAndInput(flags, request.mutable_binary_conv(), input)
          : SetLayerAndInput(flags, request.mutable_conv(), input));
  QCONV_ASSIGN_OR_RETURN(const v1::ConvolveResponse response,
                         session.client.Convolve(request, session.call()));
  ReportWarnings(response.warnings());
  QCONV_RETURN_IF_ERROR(WriteTensor(flags.output, response.output()));
  ReportOutput(flags.output, response.output());
  ReportStats(response.stats());
  if (flags.save_model.empty()) return absl::OkStatus();
  return WriteFile(flags.save_model, {SerializeModelFile(ToModel(request))});
}

}  // namespace qconv::cli
