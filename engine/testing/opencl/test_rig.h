// A device whose OpenCL calls can be counted and made to fail, with kernels
// that build quickly and have known faults.

#ifndef QCONV_ENGINE_TESTING_OPENCL_TEST_RIG_H_
#define QCONV_ENGINE_TESTING_OPENCL_TEST_RIG_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/opencl/opencl_device.h"
#include "engine/opencl/runtime/api.h"
#include "engine/testing/cases/random_layers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {

// A model that copies `batch` rows of `width` bytes with a convolution, which
// is all that the variants below can do.
testing::RandomCase CopyCase(int64_t width, int64_t batch = 1);

extern const Variant kGood;
// These need a self-check.
extern const Variant kChecked;
extern const Variant kWrong;
// It has the program of kChecked, with a wrong weight.
extern const Variant kMispacked;
// These do not.
extern const Variant kUnbuildable;
extern const Variant kOverrunning;
// Its tiles are "slow", which is the default, "wrong", "unbuildable" and
// "good".
extern const Variant kTiled;
// Takes only a convolution, and subtracts it from a joined tensor. It needs a
// self-check.
extern const Variant kJoining;

// A test owns the state behind these, so there is one at a time.
class RigTest : public ::testing::Test {
 protected:
  RigTest();

  // It poses as a GPU, unless PoseAsCpu has been called.
  static const Api& RiggedApi();
  static void PoseAsCpu();
  static std::unique_ptr<OpenClDevice> Open(
      const std::vector<Variant>& variants, const OpenClOptions& options = {});

  // The next `times` calls of `function` return `code`.
  static void Fail(const std::string& function, cl_int code, int times = 1);
  // Every call that needs the device fails from now on.
  static void LoseDevice();

  static int Calls(const std::string& function);
  // The most that buffers on the device have held at once.
  static int64_t PeakBufferBytes();

  // The most queues that have had unfinished launches at once.
  static int64_t PeakLaunchingQueues();

  // Empty, and this test's own.
  static std::string Folder();
};

// For an absl::Status.
MATCHER_P2(IsError, code, words, "") {
  return arg.code() == code && arg.message().find(words) != std::string::npos;
}

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_TESTING_OPENCL_TEST_RIG_H_
