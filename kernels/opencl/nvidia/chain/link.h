// A layer and its followers as stages of the chain kernel.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_LINK_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_LINK_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/layers/any_layer.h"
#include "kernels/opencl/nvidia/chain/stage.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::nvidia {

// The layers must outlive it.
class Link {
 public:
  // Null if the chain kernel cannot compute all of them.
  static std::unique_ptr<Link> Create(const Layer& layer,
                                      std::span<const Follower> followers);

  virtual ~Link() = default;

  // About the size of Constants(), known before they are made.
  virtual int64_t constant_bytes() const { return 0; }
  // A multiple of 256 bytes. Stages count their offsets from its start.
  virtual std::vector<uint8_t> Constants() const { return {}; }

  // Of a convolution: its stage at some size, with the flags of every size.
  virtual std::optional<Stage> ConvStage() const { return std::nullopt; }

  // Stages that may run at once, with their tickets numbered from 0, for a GPU
  // that runs `groups` work groups. Their tensors are numbered as a kernel's
  // arguments are. There are none if the kernel does not take this size.
  virtual std::vector<Stage> Stages(const Geometry& geometry, int64_t batch,
                                    int groups) const = 0;
};

// Whether a link's stages should take less time than a launch of its own.
bool BeatsALaunch(std::span<const Stage> stages, int groups);

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_LINK_H_
