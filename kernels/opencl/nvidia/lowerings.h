// Each is a Variant::lower.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_LOWERINGS_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_LOWERINGS_H_

#include <memory>

#include "kernels/layers/conv.h"
#include "kernels/opencl/nvidia/gemm/gemm_tiles.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::nvidia {

std::unique_ptr<Lowering> LowerDepthwise(const Layer& layer,
                                         const DeviceTraits& device);

std::unique_ptr<Lowering> LowerExpandDepthwise(const Layer& layer,
                                               const DeviceTraits& device);

std::unique_ptr<Lowering> LowerBottleneck(const Layer& layer,
                                          const DeviceTraits& device);

std::unique_ptr<Lowering> LowerStem(const Layer& layer,
                                    const DeviceTraits& device);

std::unique_ptr<Lowering> LowerMaxPool(const Layer& layer,
                                       const DeviceTraits& device);

std::unique_ptr<Lowering> LowerAveragePool(const Layer& layer,
                                           const DeviceTraits& device);

std::unique_ptr<Lowering> LowerInt8Gemm(const Layer& layer,
                                        const DeviceTraits& device,
                                        Instruction instruction);

std::unique_ptr<Lowering> LowerBinaryGemm(const Layer& layer,
                                          const DeviceTraits& device,
                                          Instruction instruction);

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_LOWERINGS_H_
