#include "engine/testing/opencl/device_tester.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "engine/model/inputs.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/reference_run.h"
#include "engine/opencl/opencl_device.h"
#include "engine/tensor/compare.h"
#include "engine/testing/cases/random_layers.h"

namespace qconv::opencl {
namespace {

absl::Status RunAndCompare(Device& device, const testing::RandomCase& test,
                           bool may_fall_back, std::string& kernel) {
  QCONV_ASSIGN_OR_RETURN(const auto run, CaseRun::Create(test));
  const int64_t fallbacks = device.kernel_fallbacks();
  QCONV_ASSIGN_OR_RETURN(const auto prepared, device.Prepare(run->model, {}));
  QCONV_ASSIGN_OR_RETURN(kernel,
                         prepared->Execute(run->plan, run->images->images()));
  if (!may_fall_back && device.kernel_fallbacks() != fallbacks) {
    return absl::InternalError(
        "a variant failed, and a slower one took its place");
  }
  return run->Check();
}

}  // namespace

absl::StatusOr<std::unique_ptr<CaseRun>> CaseRun::Create(
    const testing::RandomCase& test) {
  auto run = std::make_unique<CaseRun>();
  QCONV_ASSIGN_OR_RETURN(Model model, Model::Create(test.spec, {}));
  run->model = std::make_shared<const Model>(std::move(model));
  QCONV_ASSIGN_OR_RETURN(run->expected, RunReference(*run->model, test.inputs));
  QCONV_ASSIGN_OR_RETURN(const auto inputs,
                         BindInputs(*run->model, test.inputs));
  QCONV_ASSIGN_OR_RETURN(run->plan, Plan::Create(*run->model, inputs, {}));
  for (const OwnedTensor& tensor : run->expected) {
    run->outputs.emplace_back(tensor.data.size(), 0x5A);
  }
  const std::vector<std::span<uint8_t>> outputs(run->outputs.begin(),
                                                run->outputs.end());
  run->images.emplace(*run->model, run->plan, inputs, outputs, &run->cancelled);
  run->tolerance = test.tolerance;
  return run;
}

absl::Status CaseRun::Check() {
  images->Finish();
  for (size_t i = 0; i < outputs.size(); ++i) {
    QCONV_RETURN_IF_ERROR(CompareElements(
        expected[i].info.data_type, expected[i].data, outputs[i], tolerance));
  }
  return absl::OkStatus();
}

std::unique_ptr<OpenClDevice> TestDevice(OpenClOptions options) {
  options.poison_buffers = true;
  auto devices = CreateOpenClDevices(options);
  CHECK_OK(devices);
  return std::move(devices->front());
}

::testing::AssertionResult Matches(Device& device,
                                   const testing::RandomCase& test,
                                   std::string* kernel, bool may_fall_back) {
  std::string name;
  const absl::Status status = RunAndCompare(device, test, may_fall_back, name);
  if (kernel != nullptr) *kernel = name;
  if (status.ok()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << status << "\nkernel " << name << ", seed "
         << GTEST_FLAG_GET(random_seed) << ": " << test.description;
}

}  // namespace qconv::opencl

// ThreadSanitizer cannot see the atomics of the prebuilt OpenSSL, with which
// the threads that build programs take their digests.
// NOLINTNEXTLINE(*-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libcrypto.so\n";
}
