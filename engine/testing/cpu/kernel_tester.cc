#include "engine/testing/cpu/kernel_tester.h"

#include <string>

#include "absl/status/statusor.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/reference_check.h"

namespace qconv::cpu {

void KernelTester::SetUp() {
  if (!InstructionSets()[GetParam()].supported) {
    GTEST_SKIP() << "This processor lacks the instruction set.";
  }
}

::testing::AssertionResult KernelTester::Matches(
    const testing::RandomCase& test) {
  const absl::StatusOr<std::string> kernel =
      CheckAgainstReference(test, kernels(), one_thread_, three_threads_);
  if (!kernel.ok()) {
    return ::testing::AssertionFailure()
           << kernel.status() << "\nseed " << GTEST_FLAG_GET(random_seed)
           << ": " << test.description;
  }
  kernels_used_.insert(*kernel);
  return ::testing::AssertionSuccess();
}

}  // namespace qconv::cpu
