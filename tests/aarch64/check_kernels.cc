// Compares an instruction set's kernels with the reference on seeded random
// layers, and fails unless each of them ran. `./run test-aarch64` runs it.

#include <algorithm>
#include <map>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "engine/testing/cases/random_elementwise.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/reference_check.h"
#include "kernels/cpu/isa/instruction_sets.h"

namespace qconv::cpu {
namespace {

using ::qconv::testing::ConvDraw;
using ::qconv::testing::RandomCase;

constexpr int kRounds = 300;

// One case of each kind.
std::vector<RandomCase> DrawRound(std::mt19937& rng, int round) {
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(rng);
  };
  const ConvDraw tile_edges = {.height = 1,
                               .width = between(1, 17),
                               .groups = 1,
                               .group_inputs = between(1, 70),
                               .group_outputs = between(1, 40),
                               .kernel_height = 1,
                               .kernel_width = 1};
  const ConvDraw depthwise = {
      .groups = between(2, 40), .group_inputs = 1, .group_outputs = 1};
  ConvDraw sliding = depthwise;
  sliding.kernel_height = sliding.kernel_width = 3;
  sliding.stride = between(1, 2);
  sliding.dilation = 1;
  sliding.rounding =
      round % 2 == 0 ? Rounding::kOnnxRuntime : Rounding::kGemmlowp;

  std::vector<RandomCase> cases;
  for (const ConvDraw& draw : {ConvDraw{}, tile_edges, depthwise, sliding}) {
    cases.push_back(testing::RandomInt8Conv(rng, draw));
  }
  for (const ConvDraw& draw : {ConvDraw{}, tile_edges}) {
    cases.push_back(testing::RandomBinaryConv(rng, draw));
  }
  cases.push_back(
      testing::RandomFloatConv(rng, round % 2 == 0 ? ConvDraw{} : depthwise));
  for (const auto draw_case :
       {testing::RandomQuantize, testing::RandomDequantize,
        testing::RandomElementwise, testing::RandomLookup}) {
    cases.push_back(draw_case(rng, {}));
  }
  return cases;
}

absl::Status Check(std::string_view name) {
  const std::span<const InstructionSet> sets = InstructionSets();
  const auto set = std::ranges::find(sets, name, &InstructionSet::name);
  if (set == sets.end() || !set->supported) {
    return absl::NotFoundError("the processor lacks this instruction set");
  }
  std::seed_seq seed(name.begin(), name.end());
  std::mt19937 rng(seed);
  Lanes one_thread(1);
  Lanes three_threads(3);
  std::map<std::string, int> passes;
  for (int round = 0; round < kRounds; ++round) {
    for (const RandomCase& test : DrawRound(rng, round)) {
      const absl::StatusOr<std::string> kernel =
          CheckAgainstReference(test, set->kernels, one_thread, three_threads);
      if (!kernel.ok()) {
        return absl::InternalError(
            absl::StrCat(kernel.status().message(), "\n", test.description));
      }
      ++passes[*kernel];
    }
  }
  for (const auto& [kernel, count] : passes) {
    absl::PrintF("%5d passed on %s\n", count, kernel);
  }
  for (const std::string& kernel : KernelNames(set->kernels)) {
    if (!passes.contains(kernel)) {
      return absl::InternalError(absl::StrCat("no case ran ", kernel));
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace qconv::cpu

int main(int argc, char** argv) {
  if (argc != 2) {
    absl::FPrintF(stderr, "usage: check_kernels INSTRUCTION_SET\n");
    return 2;
  }
  const absl::Status status = qconv::cpu::Check(argv[1]);
  if (!status.ok())
    absl::FPrintF(stderr, "%s: %s\n", argv[1], status.message());
  return status.ok() ? 0 : 1;
}
