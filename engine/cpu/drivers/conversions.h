// The drivers of the layers that change a tensor's type or layout.

#ifndef QCONV_ENGINE_CPU_DRIVERS_CONVERSIONS_H_
#define QCONV_ENGINE_CPU_DRIVERS_CONVERSIONS_H_

#include <memory>

#include "engine/cpu/drivers/driver.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/layers/conv.h"

namespace qconv::cpu {

std::unique_ptr<Driver> MakeDriver(const WideSums& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Relayout& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Binarize& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Quantize& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Dequantize& layer,
                                   const KernelSet& kernels);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_CONVERSIONS_H_
