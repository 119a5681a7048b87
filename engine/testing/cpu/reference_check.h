// Compares the CPU device with the reference on one random case.

#ifndef QCONV_ENGINE_TESTING_CPU_REFERENCE_CHECK_H_
#define QCONV_ENGINE_TESTING_CPU_REFERENCE_CHECK_H_

#include <string>

#include "absl/status/statusor.h"
#include "engine/cpu/threads/lanes.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {

// Runs `test` on both sets of workers, between guard pages, with dirty scratch
// memory and outputs. Returns the kernel's name.
absl::StatusOr<std::string> CheckAgainstReference(
    const testing::RandomCase& test, const KernelSet& kernels,
    Lanes& one_thread, Lanes& many_threads);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_TESTING_CPU_REFERENCE_CHECK_H_
