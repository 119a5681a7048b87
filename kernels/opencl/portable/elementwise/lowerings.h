// Lowers the layers of kernels/layers/elementwise.h.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_ELEMENTWISE_LOWERINGS_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_ELEMENTWISE_LOWERINGS_H_

#include <memory>

#include "kernels/layers/elementwise.h"
#include "kernels/opencl/portable/plain_lowering.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::portable {

std::unique_ptr<Lowering> Lower(const Elementwise& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Lookup& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Unary& layer, const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Cast& layer, const DeviceTraits& device);

// Makes a kernel that has its launch end with the function of `layer`. Its
// source may then use APPLY_UNARY, and ends its arguments with
// FUNCTION_PARAMETERS.
void EndWithFunction(const Unary& layer, PlainKernel& kernel);

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_ELEMENTWISE_LOWERINGS_H_
