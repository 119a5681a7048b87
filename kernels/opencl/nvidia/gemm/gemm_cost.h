// An estimate of a tile's time on a layer, by which tiles are chosen.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_COST_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_COST_H_

#include "kernels/opencl/nvidia/gemm/gemm_tiles.h"

namespace qconv::opencl::nvidia {

// It leaves out what is the same for every tile: the launch, and the time that
// the tensors take to cross the GPU's memory.
double MicrosecondsOf(const GemmTiles& tiles, const GemmTile& tile,
                      const GemmExtent& extent);

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_COST_H_
