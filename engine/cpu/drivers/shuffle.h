// Runs a StridedCopy whose innermost axes are too short for runs or squares.

#ifndef QCONV_ENGINE_CPU_DRIVERS_SHUFFLE_H_
#define QCONV_ENGINE_CPU_DRIVERS_SHUFFLE_H_

#include <memory>

#include "engine/cpu/drivers/driver.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/movement.h"

namespace qconv::cpu {

// Null if `layer`, which has axes, is not such a copy.
std::unique_ptr<Driver> MakeShuffleDriver(const StridedCopy& layer,
                                          VectorSet vectors);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_SHUFFLE_H_
