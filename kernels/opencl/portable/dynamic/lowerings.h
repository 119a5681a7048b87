// Lowers the layers of kernels/layers/dynamic.h.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_DYNAMIC_LOWERINGS_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_DYNAMIC_LOWERINGS_H_

#include <memory>

#include "kernels/layers/dynamic.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::portable {

std::unique_ptr<Lowering> Lower(const Extremes& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const ChooseScale& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const QuantizeByScale& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const ScaleSums& layer,
                                const DeviceTraits& device);

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_DYNAMIC_LOWERINGS_H_
