// Property tests of the NVIDIA variants. They skip where no device runs them.

#include <algorithm>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "engine/testing/opencl/device_tester.h"
#include "engine/testing/opencl/nvidia_cases.h"
#include "gtest/gtest.h"

namespace qconv::opencl {
namespace {

class NvidiaKernelsTest : public ::testing::TestWithParam<Trial> {};

TEST_P(NvidiaKernelsTest, MatchesTheReference) {
  constexpr int kCases = 4;
  const auto& [family, tile] = GetParam();
  // The self-check would turn a wrong tile into a refusal.
  const auto device = TestDevice(
      {.variant = family.variant, .tile = tile, .skip_self_check = true});
  if (std::ranges::count(device->info().kernels, family.variant) == 0) {
    GTEST_SKIP() << "The device does not run this variant.";
  }
  std::mt19937 rng(GTEST_FLAG_GET(random_seed) * family.tiles + tile);
  for (int i = 0; i < kCases; ++i) {
    std::string kernel;
    EXPECT_TRUE(Matches(*device, family.draw(rng), &kernel));
    EXPECT_TRUE(kernel.starts_with(family.variant)) << kernel;
    EXPECT_TRUE(kernel.ends_with(family.suffix)) << kernel;
    RecordProperty(absl::StrCat("kernel", i), kernel);
  }
  if (family.name.ends_with("wgmma")) {
    EXPECT_TRUE(Matches(
        *device, ManyTilesCase(rng, family.variant.starts_with("binary"))));
  }
}

INSTANTIATE_TEST_SUITE_P(Variants, NvidiaKernelsTest,
                         ::testing::ValuesIn(AllTrials()), TrialName);

}  // namespace
}  // namespace qconv::opencl
