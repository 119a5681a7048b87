// The drivers for the layers of kernels/layers/reductions.h.

#ifndef QCONV_ENGINE_CPU_DRIVERS_REDUCTIONS_H_
#define QCONV_ENGINE_CPU_DRIVERS_REDUCTIONS_H_

#include <memory>

#include "engine/cpu/drivers/driver.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/reductions.h"

namespace qconv::cpu {

std::unique_ptr<Driver> MakeDriver(const Pooling& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Mean& layer, const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const Softmax& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const ArgMax& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const MatMul& layer,
                                   const KernelSet& kernels);
std::unique_ptr<Driver> MakeDriver(const LayerNorm& layer,
                                   const KernelSet& kernels);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_REDUCTIONS_H_
