// The drivers for the layers of kernels/layers/movement.h.

#ifndef QCONV_ENGINE_CPU_DRIVERS_MOVEMENT_H_
#define QCONV_ENGINE_CPU_DRIVERS_MOVEMENT_H_

#include <memory>

#include "engine/cpu/drivers/driver.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/movement.h"

namespace qconv::cpu {

std::unique_ptr<Driver> MakeDriver(const StridedCopy& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Padding& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Concatenation& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Resize& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const BilinearResize& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const OpenCopy& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Gather& layer,
                                   const KernelSet& kernels);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_MOVEMENT_H_
