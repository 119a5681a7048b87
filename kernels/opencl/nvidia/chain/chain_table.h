// Puts links together as launches of the chain kernel.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_CHAIN_TABLE_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_CHAIN_TABLE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/opencl/nvidia/chain/stage.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::nvidia {

// Whether the device has the chain kernel's instructions.
bool RunsChains(const DeviceTraits& device);

// Its arguments are kMaxTensors buffers, the constants, the stages, a
// ChainState with a word after it for each stage, and a launch's scalars. It
// runs only convolutions with the flags that all `conv_stages` share, if any.
ProgramSource ChainSource(std::span<const Stage> conv_stages);

// A link at one size, in its model.
struct PlacedLink {
  std::vector<Stage> stages;
  // Per tensor of the link, the buffer that holds it. The last is its output's.
  std::vector<int> buffers;
  // Where its constants start.
  int64_t constants = 0;
};

struct ChainLaunch {
  // Per link, the index of its first stage. One more follows the last link's.
  std::vector<int> starts;
  // At most kMaxTensors: what the kernel's first arguments are.
  std::vector<int> buffers;
  Launch launch;
};

// Adds to `stages` one launch of as many of `links`, from the first, as fit. A
// link waits for all before it, unless it shares no written buffer with those
// since the last that waited.
ChainLaunch AppendChain(std::span<const PlacedLink> links, int groups,
                        std::vector<Stage>& stages);

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_CHAIN_TABLE_H_
