// The drivers for the layers of kernels/layers/elementwise.h.

#ifndef QCONV_ENGINE_CPU_DRIVERS_ELEMENTWISE_H_
#define QCONV_ENGINE_CPU_DRIVERS_ELEMENTWISE_H_

#include <memory>

#include "engine/cpu/drivers/driver.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/elementwise.h"

namespace qconv::cpu {

std::unique_ptr<Driver> MakeDriver(const Elementwise& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Lookup& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Unary& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Cast& layer, const KernelSet& kernels);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_ELEMENTWISE_H_
