// A model packed for the CPU.

#ifndef QCONV_ENGINE_CPU_CPU_MODEL_H_
#define QCONV_ENGINE_CPU_CPU_MODEL_H_

#include <memory>

#include "absl/status/statusor.h"
#include "engine/cpu/threads/lanes.h"
#include "engine/device.h"
#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {

// Device::Prepare. `lanes` must outlive the result.
absl::StatusOr<std::unique_ptr<PreparedModel>> PrepareCpuModel(
    std::shared_ptr<const Model> model, const KernelSet& kernels,
    const Limits& limits, Lanes& lanes);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_CPU_MODEL_H_
