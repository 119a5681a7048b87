// Lowers the layers of kernels/layers/movement.h.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_MOVEMENT_LOWERINGS_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_MOVEMENT_LOWERINGS_H_

#include <memory>

#include "kernels/layers/movement.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::portable {

std::unique_ptr<Lowering> Lower(const StridedCopy& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Padding& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Concatenation& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Resize& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const BilinearResize& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const OpenCopy& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Gather& layer,
                                const DeviceTraits& device);

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_MOVEMENT_LOWERINGS_H_
