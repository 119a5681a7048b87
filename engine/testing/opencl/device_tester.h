// Compares an OpenCL device with the reference.

#ifndef QCONV_ENGINE_TESTING_OPENCL_DEVICE_TESTER_H_
#define QCONV_ENGINE_TESTING_OPENCL_DEVICE_TESTER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/device.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/reference_run.h"
#include "engine/opencl/opencl_device.h"
#include "engine/testing/cases/random_layers.h"
#include "gtest/gtest.h"

namespace qconv::opencl {

// A case as a device takes it, for tests that take the steps themselves.
struct CaseRun {
  // `test` must outlive the result.
  static absl::StatusOr<std::unique_ptr<CaseRun>> Create(
      const testing::RandomCase& test);

  // Compares the outputs with the reference's.
  absl::Status Check();

  std::shared_ptr<const Model> model;
  Plan plan;
  std::atomic<bool> cancelled = false;
  std::optional<RequestImages> images;
  std::vector<std::vector<uint8_t>> outputs;
  std::vector<OwnedTensor> expected;
  double tolerance = 0;
};

// opencl:0, which must exist, with OpenClOptions::poison_buffers set. Each
// device builds its own programs, so cases should share one.
std::unique_ptr<OpenClDevice> TestDevice(OpenClOptions options = {});

// Prepares and runs `test`. Thread-safe. `kernel` gets the name of the kernel
// that did most of the arithmetic, which a failure's message has too. A variant
// that does not build or fails its self-check is a failure, unless
// `may_fall_back`.
::testing::AssertionResult Matches(Device& device,
                                   const testing::RandomCase& test,
                                   std::string* kernel = nullptr,
                                   bool may_fall_back = false);

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_TESTING_OPENCL_DEVICE_TESTER_H_
