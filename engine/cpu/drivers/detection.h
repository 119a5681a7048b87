// The drivers of kernels/layers/detection.h. Few boxes pass a detector's
// threshold, so they follow those one by one. The search of all the scores is
// an ArgMax.

#ifndef QCONV_ENGINE_CPU_DRIVERS_DETECTION_H_
#define QCONV_ENGINE_CPU_DRIVERS_DETECTION_H_

#include <memory>

#include "engine/cpu/drivers/driver.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/layers/detection.h"

namespace qconv::cpu {

std::unique_ptr<Driver> MakeDriver(const DecodeBoxes& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Suppression& layer,
                                   const KernelSet& kernels);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_DETECTION_H_
