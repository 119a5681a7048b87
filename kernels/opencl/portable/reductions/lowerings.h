// Lowers the layers of kernels/layers/reductions.h.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_REDUCTIONS_LOWERINGS_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_REDUCTIONS_LOWERINGS_H_

#include <memory>

#include "kernels/layers/reductions.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::portable {

std::unique_ptr<Lowering> Lower(const Pooling& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Mean& layer, const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const Softmax& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const ArgMax& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const MatMul& layer,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const LayerNorm& layer,
                                const DeviceTraits& device);

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_REDUCTIONS_LOWERINGS_H_
