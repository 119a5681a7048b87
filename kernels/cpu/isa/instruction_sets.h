// The instruction sets in this build.

#ifndef QCONV_KERNELS_CPU_ISA_INSTRUCTION_SETS_H_
#define QCONV_KERNELS_CPU_ISA_INSTRUCTION_SETS_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {

struct InstructionSet {
  std::string_view name;
  // By this processor and its operating system.
  bool supported = false;
  KernelSet kernels;
};

// Best first. The last one is always supported.
std::span<const InstructionSet> InstructionSets();

std::vector<std::string> KernelNames(const KernelSet& kernels);

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_ISA_INSTRUCTION_SETS_H_
