#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/drivers/pixel_ranges.h"
#include "engine/cpu/drivers/reductions.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

class LayerNormDriver : public Driver {
 public:
  LayerNormDriver(const LayerNorm& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<LayerNormKernels>(vectors)) {}

  std::string_view kernel_name() const override { return "layer_norm"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t channels = geometry.input.channels;
    ForEachPixelRange(
        geometry.input, images, team,
        [&](const ImageBuffers& image, Interval pixels, Scratch& scratch) {
          kernels_.normalize(
              {.layer = &layer_,
               .scales = layer_.scales.data(),
               .offsets = layer_.offsets.data(),
               .input = image.input.data +
                        pixels.first * PixelBytes(layer_.input_type, channels),
               .output =
                   image.output.data +
                   pixels.first * PixelBytes(layer_.output_type, channels),
               .pixels = pixels.size(),
               .channels = static_cast<int>(channels),
               .scratch = reinterpret_cast<float*>(
                   scratch.patch.Reserve(4 * (channels + kMaxBlockChannels)))});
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
