// The host's side of wgmma.cl.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_WGMMA_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_WGMMA_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/nvidia/source_builder.h"

namespace qconv::opencl::nvidia {

// Defines SM90A and SUM_OPERANDS, for instructions of so many `columns`.
void DefineWgmmaSums(int columns, SourceBuilder& source);

// The instruction for an `input_type`, up to the operand that says whether it
// adds. Its pixels are in four registers, or else in local memory.
std::string WgmmaText(int columns, DataType input_type, bool from_registers);

// The row of weights that makes a work item's columns of every `group` channels
// a run of adjacent ones.
inline int RowOfChannel(int channel, int group) {
  // Each of four work items has two columns of every eight.
  const int run = group / 4;
  const int in_group = channel % group;
  return channel - in_group + in_group % run / 2 * 8 + in_group / run * 2 +
         in_group % 2;
}

// The TILE_DEPTH of PackPanels.
inline constexpr int kPanelDepth = 64;

// Weights as they lie in local memory: for every `columns` channels, a swizzled
// panel for every kPanelDepth of the depth. Both sizes are whole panels.
std::vector<uint8_t> PackPanels(
    int columns, int channels, int depth,
    absl::FunctionRef<int8_t(int channel, int index)> weight);

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_WGMMA_H_
