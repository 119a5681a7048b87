// Every test vector, through a real server, on every way of computing it.

#include <array>
#include <atomic>
#include <cstddef>
#include <ostream>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "engine/cpu/cpu_device.h"
#include "gtest/gtest.h"
#include "tests/support/test_server.h"
#include "tests/support/vectors.h"

namespace qconv::testing {
namespace {

constexpr std::array kVectorFiles = {"cmsis_nn", "onnxruntime", "int8",
                                     "pitfalls", "binary",      "float",
                                     "refusals"};

struct Target {
  std::string name;
  // For requests that name none.
  std::string device;
  std::string instruction_set;
};

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

std::vector<Target> Targets() {
  std::vector<Target> targets;
  for (const std::string& set : CpuInstructionSets()) {
    targets.push_back({.name = set, .device = "cpu", .instruction_set = set});
  }
  // The first OpenCL device: a GPU if there is one, else POCL.
  targets.push_back({.name = "opencl", .device = "opencl"});
  return targets;
}

void Check(TestServer& server, const Target& target, VectorCase& vector) {
  if (vector.request.device().empty()) vector.request.set_device(target.device);
  // The second answer comes from the cached layer and plan.
  for (int round = 0; round < 2; ++round) {
    const auto response = server.Call(&Stub::Convolve, vector.request);
    EXPECT_TRUE(response.ok() ? MatchesVector(vector, response->output())
                              : MatchesVector(vector, response.status()))
        << vector.name << ", round " << round << ", kernel "
        << (response.ok() ? response->stats().kernel() : "none");
  }
}

using ConformanceTest =
    ::testing::TestWithParam<std::tuple<Target, const char*>>;

TEST_P(ConformanceTest, GivesTheExpectedAnswers) {
  const auto& [target, file] = GetParam();
  if (!HaveTestData()) GTEST_SKIP() << "QCONV_TEST_DATA is not set";
  if (!target.instruction_set.empty() && !CpuSupports(target.instruction_set)) {
    GTEST_SKIP() << "this processor lacks " << target.instruction_set;
  }
  absl::StatusOr<std::vector<VectorCase>> vectors = LoadVectors(file);
  ASSERT_TRUE(vectors.ok()) << vectors.status();

  server::Options options = {
      .cpu = {.instruction_set = target.instruction_set}};
  if (target.device == "opencl") {
    options.opencl = {.poison_buffers = true};
    options.require_device = true;
  }
  TestServer server(options);
  // Several at once, so that kernels build side by side.
  std::atomic<size_t> next = 0;
  std::array<std::jthread, 16> clients;
  for (std::jthread& client : clients) {
    client = std::jthread([&] {
      for (size_t i = next++; i < vectors->size(); i = next++) {
        Check(server, target, (*vectors)[i]);
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Vectors, ConformanceTest,
                         ::testing::Combine(::testing::ValuesIn(Targets()),
                                            ::testing::ValuesIn(kVectorFiles)),
                         [](const auto& info) {
                           return absl::StrCat(std::get<0>(info.param).name,
                                               "_", std::get<1>(info.param));
                         });

}  // namespace
}  // namespace qconv::testing
