// The kinds of Link, and what they share.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_LINK_KINDS_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_LINK_KINDS_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "kernels/layers/any_layer.h"
#include "kernels/layers/batch_norm.h"
#include "kernels/opencl/nvidia/chain/link.h"
#include "kernels/opencl/nvidia/chain/stage.h"
#include "kernels/opencl/nvidia/joined_layers.h"

namespace qconv::opencl::nvidia {

// Each is null if the chain kernel does not take the layer.
std::unique_ptr<Link> LinkOf(const Int8Conv& layer, const JoinedLayers& joined);
std::unique_ptr<Link> LinkOf(const Relayout& layer);
std::unique_ptr<Link> LinkOf(const Dequantize& layer);
std::unique_ptr<Link> LinkOf(const BatchNorm& norm);
std::unique_ptr<Link> LinkOf(const Lookup& layer);
std::unique_ptr<Link> LinkOf(const Elementwise& layer);
std::unique_ptr<Link> LinkOf(const StridedCopy& layer);
std::unique_ptr<Link> LinkOf(const Concatenation& layer);
std::unique_ptr<Link> LinkOf(const Pooling& layer);
std::unique_ptr<Link> LinkOf(const Mean& layer);

// The whole of `tensor`, whose elements are bytes.
inline Place PlaceOf(int tensor, const ImageShape& image) {
  return {.tensor = tensor,
          .offset = 0,
          .image_stride = static_cast<int>(image.elements()),
          .pixel_stride = static_cast<int>(image.channels)};
}

// A stage that reads all of tensor 0 and writes all of `output_tensor`.
Stage StageOf(StageKind kind, const Geometry& geometry, int64_t batch,
              int output_tensor);

// Its Lookups() are the link's first constants.
void Join(const JoinedLayers& joined, Stage& stage);

void SetItems(int64_t inner, int64_t outer, int64_t ticket_items, Stage& stage);

// A copy of `rows` runs of `bytes` from each image. Its places are left open.
Stage RowCopy(int64_t rows, int64_t bytes, int64_t batch);

// Completes a stage whose items are quads.
Stage SpreadQuads(Stage stage, int groups);

// Pads `constants` too, so that what follows starts on a multiple of 256.
void AppendConstant(std::span<const uint8_t> bytes,
                    std::vector<uint8_t>& constants);

// Roughly, on an H200, with the wait for the stages before them.
double MicrosecondsOf(std::span<const Stage> stages, int groups);

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_LINK_KINDS_H_
