// Random layers for each family of NVIDIA kernels.

#ifndef QCONV_ENGINE_TESTING_OPENCL_NVIDIA_CASES_H_
#define QCONV_ENGINE_TESTING_OPENCL_NVIDIA_CASES_H_

#include <functional>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/testing/cases/random_layers.h"
#include "gtest/gtest.h"

namespace qconv::opencl {

struct Family {
  std::string name;
  std::string variant;
  std::function<testing::RandomCase(std::mt19937&)> draw;
  // How many of a layer's tiles are tried. Those that serve come first.
  int tiles = 0;
  // What the kernel's name ends with.
  std::string suffix = {};
};

// A family, and one of its tiles.
using Trial = std::tuple<Family, int>;

std::vector<Trial> AllTrials();

inline std::string TrialName(const ::testing::TestParamInfo<Trial>& info) {
  return absl::StrCat(std::get<0>(info.param).name, "_",
                      std::get<1>(info.param));
}

// A convolution whose output and bias the NVIDIA kernels take.
testing::RandomCase Int8Case(std::mt19937& rng, testing::ConvDraw draw);

// A convolution, perhaps a table and a pair, and a table.
testing::RandomCase JoinedCase(std::mt19937& rng);

// More tiles than the GPU holds at once, so that streaming work groups loop.
testing::RandomCase ManyTilesCase(std::mt19937& rng, bool binary);

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_TESTING_OPENCL_NVIDIA_CASES_H_
