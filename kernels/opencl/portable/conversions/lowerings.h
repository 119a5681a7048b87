// Lowers the layers that change an image's type or its layout.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_CONVERSIONS_LOWERINGS_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_CONVERSIONS_LOWERINGS_H_

#include <memory>

#include "kernels/layers/conv.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::portable {

std::unique_ptr<Lowering> Lower(const Binarize& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Quantize& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Dequantize& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Relayout& layer,
                                const DeviceTraits& device);

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_CONVERSIONS_LOWERINGS_H_
