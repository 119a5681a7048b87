#include <memory>
#include <span>
#include <string_view>

#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/drivers/pixels_jobs.h"
#include "engine/cpu/drivers/reductions.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

class LayerNormDriver : public PixelwiseDriver {
 public:
  LayerNormDriver(const LayerNorm& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<LayerNormKernels>(vectors)) {}

  std::string_view kernel_name() const override { return "layer_norm"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    ForEachPixelsJob(
        layer_, geometry.input, images, team, [&](const PixelsJob& job) {
          kernels_.normalize(
              {job, &layer_, layer_.scales.data(), layer_.offsets.data()});
        });
  }

 private:
  const LayerNorm& layer_;
  const LayerNormKernels kernels_;
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(const LayerNorm& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<LayerNormDriver>(layer, kernels.vectors);
}

}  // namespace qconv::cpu
