// The Link of a layer without constants.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_PLAIN_LINK_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_PLAIN_LINK_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/opencl/nvidia/chain/link.h"
#include "kernels/opencl/nvidia/chain/stage.h"

namespace qconv::opencl::nvidia {

template <typename Kind>
class PlainLink : public Link {
 public:
  using Staging = std::vector<Stage> (*)(const Kind&, const Geometry&,
                                         int64_t batch, int groups);

  PlainLink(const Kind& layer, Staging staging)
      : layer_(layer), staging_(staging) {}

  std::vector<Stage> Stages(const Geometry& geometry, int64_t batch,
                            int groups) const override {
    return staging_(layer_, geometry, batch, groups);
  }

 private:
  const Kind& layer_;
  const Staging staging_;
};

template <typename Kind>
std::unique_ptr<Link> PlainLinkIf(bool takes, const Kind& layer,
                                  typename PlainLink<Kind>::Staging staging) {
  return takes ? std::make_unique<PlainLink<Kind>>(layer, staging) : nullptr;
}

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_PLAIN_LINK_H_
