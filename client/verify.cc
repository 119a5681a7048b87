#include "client/verify.h"

#include <algorithm>
#include <set>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/model/reference_run.h"
#include "engine/tensor/compare.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/tolerance.h"
#include "proto/convert/convert.h"

namespace qconv {
namespace {

LayerSpec LayerOf(const v1::ConvolveRequest& request) {
  if (request.has_conv()) return FromProto(request.conv());
  if (request.has_binary_conv()) return FromProto(request.binary_conv());
  return {};
}

bool OnlyMoves(const Layer& layer) {
  return std::visit(
      []<typename Kind>(const Kind&) {
        return OneOf<Kind, Relayout, StridedCopy, OpenCopy, Padding,
                     Concatenation, Resize>;
      },
      layer);
}

}  // namespace

absl::StatusOr<bool> NeedsTolerance(const Model& model) {
  std::set<int> inexact;
  for (const Operation& operation : model.operations) {
    const bool reads_one = std::ranges::any_of(
        operation.inputs, [&](int value) { return inexact.contains(value); });
    if (reads_one && !OnlyMoves(operation.layer)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "cannot verify the model: ", operation.error_prefix,
          "it reads the result of a float convolution, SIGMOID, EXP, ERF or "
          "LOG, whose last bits are free, so no one output is right"));
    }
    if (reads_one || HasTolerance(operation.layer)) {
      inexact.insert(operation.output);
    }
  }
  return !inexact.empty();
}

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
  QCONV_ASSIGN_OR_RETURN(const bool needs_tolerance, NeedsTolerance(model));
  return VerifyOutput(FromProto(output), outputs.front(), needs_tolerance);
}

absl::Status VerifyOutput(const TensorView& actual, const OwnedTensor& expected,
                          bool needs_tolerance) {
  if (actual.info.data_type != expected.info.data_type ||
      actual.info.shape != expected.info.shape ||
      actual.info.layout != expected.info.layout ||
      actual.data.size() != expected.data.size()) {
    return absl::DataLossError(
        "the output's type, shape or layout differs from the reference");
  }
  const DataType type = expected.info.data_type;
  return WithPrefix("the output differs from the reference: ",
                    CompareElements(type, expected.data, actual.data,
                                    needs_tolerance ? ToleranceOf(type) : 0));
}

}  // namespace qconv
