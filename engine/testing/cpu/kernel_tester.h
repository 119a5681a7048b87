// Compares the CPU's kernels with the reference, on each instruction set.

#ifndef QCONV_ENGINE_TESTING_CPU_KERNEL_TESTER_H_
#define QCONV_ENGINE_TESTING_CPU_KERNEL_TESTER_H_

#include <algorithm>
#include <random>
#include <set>
#include <string>

#include "engine/cpu/threads/lanes.h"
#include "engine/testing/cases/random_layers.h"
#include "gtest/gtest.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/isa/instruction_sets.h"

namespace qconv::cpu {

// The parameter is an index into InstructionSets().
class KernelTester : public ::testing::TestWithParam<int> {
 public:
  static auto AllInstructionSets() {
    return ::testing::Range(0, static_cast<int>(InstructionSets().size()));
  }
  static auto BestInstructionSet() {
    const auto sets = InstructionSets();
    const auto best = std::ranges::find(sets, true, &InstructionSet::supported);
    return ::testing::Values(static_cast<int>(best - sets.begin()));
  }
  static std::string Name(const ::testing::TestParamInfo<int>& info) {
    return std::string(InstructionSets()[info.param].name);
  }

 protected:
  void SetUp() override;

  virtual const KernelSet& kernels() const {
    return InstructionSets()[GetParam()].kernels;
  }

  // Runs `test` on one thread and on three, between guard pages, with dirty
  // scratch memory and outputs.
  ::testing::AssertionResult Matches(const testing::RandomCase& test);

  int Draw(int low, int high) {
    return std::uniform_int_distribution(low, high)(rng_);
  }

  // Seeded by --gtest_random_seed, which is 0 unless it is given.
  std::mt19937 rng_{static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
  std::set<std::string> kernels_used_;
  Lanes one_thread_{1};
  Lanes three_threads_{3};
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_TESTING_CPU_KERNEL_TESTER_H_
