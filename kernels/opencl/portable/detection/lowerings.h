// Lowers the layers of kernels/layers/detection.h.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_DETECTION_LOWERINGS_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_DETECTION_LOWERINGS_H_

#include <memory>

#include "kernels/layers/detection.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::portable {

std::unique_ptr<Lowering> Lower(const DecodeBoxes& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Suppression& layer,
                                const DeviceTraits& device);

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_DETECTION_LOWERINGS_H_
