// Fuzzes the checks of a Convolve or Run request. One that passes them and is
// small then runs on the CPU, which must agree with the reference. The input's
// first byte picks a valid request, and the rest edit it.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "base/status_macros.h"
#include "engine/cpu/cpu_device.h"
#include "engine/model/inputs.h"
#include "engine/model/reference_run.h"
#include "kernels/layers/tolerance.h"
#include "proto/convert/convert.h"
#include "qconv/v1/conv_service.pb.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/fuzz/message_editor.h"
#include "tests/fuzz/valid_requests.h"

namespace qconv::fuzz {
namespace {

// What the reference runs in a few milliseconds.
constexpr Limits kSmall = {.model_bytes = 1 << 20,
                           .output_bytes = 1 << 16,
                           .intermediate_bytes = 1 << 17,
                           .multiply_adds = 1 << 21};

// One for each instruction set that the processor has.
const std::vector<std::unique_ptr<Device>>& Devices() {
  static const absl::NoDestructor<std::vector<std::unique_ptr<Device>>> devices(
      [] {
        std::vector<std::unique_ptr<Device>> all;
        for (const std::string& name : CpuInstructionSets()) {
          if (!CpuSupports(name)) continue;
          all.push_back(
              CreateCpuDevice({.threads = 1, .instruction_set = name}).value());
        }
        return all;
      }());
  return *devices;
}

absl::Status RunAndCompare(const std::shared_ptr<const Model>& model,
                           const Plan& plan,
                           const std::vector<TensorView>& inputs, bool exact) {
  const std::vector<OwnedTensor> expected =
      RunReference(*model, inputs).value();
  for (const std::unique_ptr<Device>& device : Devices()) {
    QCONV_ASSIGN_OR_RETURN(const auto prepared, device->Prepare(model, kSmall));
    std::vector<std::vector<uint8_t>> outputs(expected.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].assign(expected[i].data.size(), 0xA5);
    }
    const std::vector<std::span<uint8_t>> buffers(outputs.begin(),
                                                  outputs.end());
    RequestImages images(*model, plan, inputs, buffers, nullptr);
    const absl::StatusOr<std::string> kernel =
        prepared->Execute(plan, images.images());
    CHECK_OK(kernel);
    images.Finish();
    for (size_t i = 0; exact && i < outputs.size(); ++i) {
      CHECK(outputs[i] == expected[i].data)
          << *kernel << " differs from the reference in output " << i;
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAndRun(const ModelSpec& spec,
                         std::vector<TensorView> inputs) {
  QCONV_ASSIGN_OR_RETURN(Model checked, Model::Create(spec, kSmall));
  const auto model = std::make_shared<const Model>(std::move(checked));
  QCONV_ASSIGN_OR_RETURN(inputs, BindInputs(*model, std::move(inputs)));
  QCONV_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(*model, inputs, kSmall));
  QCONV_RETURN_IF_ERROR(
      plan.Outputs(*model, inputs.front().info.shape.front(), kSmall).status());
  return RunAndCompare(
      model, plan, inputs,
      std::ranges::none_of(model->operations, HasTolerance, &Operation::layer));
}

absl::Status Serve(const v1::ConvolveRequest& request) {
  const TensorView input = FromProto(request.input());
  QCONV_RETURN_IF_ERROR(CheckTensor(input, TensorRole::kActivation, "input"));
  LayerSpec layer;
  if (request.has_conv()) layer = FromProto(request.conv());
  if (request.has_binary_conv()) layer = FromProto(request.binary_conv());
  TensorView unnamed = input;
  unnamed.info.name.clear();
  return CheckAndRun(SingleLayerModel(input.info, std::move(layer)), {unnamed});
}

absl::Status Serve(const v1::RunRequest& request) {
  std::vector<TensorView> inputs;
  for (const v1::Tensor& input : request.inputs()) {
    inputs.push_back(FromProto(input));
  }
  return CheckAndRun(FromProto(request.model()), std::move(inputs));
}

template <typename Message>
bool TryEdited(Message request, std::string_view edits) {
  if (!EditMessage(edits, request)) return false;
  absl::Status status = CheckKnownFields(request);
  if (status.ok()) status = Serve(request);
  CHECK(status.ok() || absl::IsInvalidArgument(status) ||
        absl::IsResourceExhausted(status))
      << status;
  return status.ok();
}

}  // namespace

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds(ValidRequests().size());
  for (size_t i = 0; i < seeds.size(); ++i)
    seeds[i] = {static_cast<char>(i), 1};
  return seeds;
}

bool Try(std::string_view input) {
  if (input.empty()) return false;
  const size_t seed =
      static_cast<uint8_t>(input.front()) % ValidRequests().size();
  return std::visit(
      [&](const auto& request) { return TryEdited(request, input.substr(1)); },
      ValidRequests()[seed]);
}

}  // namespace qconv::fuzz
