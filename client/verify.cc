#include "client/verify.h"

#include <vector>

#include "base/status_macros.h"
#include "engine/model/reference_run.h"
#include "engine/tensor/compare.h"
#include "engine/tensor/errors.h"
#include "proto/convert/convert.h"

namespace qconv {
namespace {

LayerSpec LayerOf(const v1::ConvolveRequest& request) {
  if (request.has_conv()) return FromProto(request.conv());
  if (request.has_binary_conv()) return FromProto(request.binary_conv());
  return {};
}

}  // namespace

absl::Status VerifyConvolve(const v1::ConvolveRequest& request,
                            const v1::Tensor& output) {
  QCONV_RETURN_IF_ERROR(CheckKnownFields(request));
  const TensorView input = FromProto(request.input());
  QCONV_RETURN_IF_ERROR(CheckTensor(input, TensorRole::kActivation, "input"));
  QCONV_ASSIGN_OR_RETURN(
      const Model model,
      Model::Create(SingleLayerModel(input.info, LayerOf(request)), Limits()));
  QCONV_ASSIGN_OR_RETURN(const std::vector<OwnedTensor> outputs,
                         RunReference(model, {input}));
  QCONV_RETURN_IF_ERROR(CheckKnownFields(output));
  return VerifyOutput(FromProto(output), outputs.front(),
                      request.has_conv() && IsFloat(input.info.data_type));
}

absl::Status VerifyOutput(const TensorView& actual, const OwnedTensor& expected,
                          bool is_float_convolution) {
  if (actual.info.data_type != expected.info.data_type ||
      actual.info.shape != expected.info.shape ||
      actual.info.layout != expected.info.layout ||
      actual.data.size() != expected.data.size()) {
    return absl::DataLossError(
        "the output's type, shape or layout differs from the reference");
  }
  const DataType type = expected.info.data_type;
  return WithPrefix(
      "the output differs from the reference: ",
      CompareElements(type, expected.data, actual.data,
                      is_float_convolution ? ToleranceOf(type) : 0));
}

}  // namespace qconv
