// The drivers of kernels/layers/dynamic.h.

#ifndef QCONV_ENGINE_CPU_DRIVERS_DYNAMIC_H_
#define QCONV_ENGINE_CPU_DRIVERS_DYNAMIC_H_

#include <memory>

#include "engine/cpu/drivers/driver.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/layers/dynamic.h"

namespace qconv::cpu {

std::unique_ptr<Driver> MakeDriver(const Extremes& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const ChooseScale& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const QuantizeByScale& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const ScaleSums& layer,
                                   const KernelSet& kernels);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_DYNAMIC_H_
