// The driver of integer, float and binary convolutions.

#ifndef QCONV_ENGINE_CPU_DRIVERS_CONVOLUTION_H_
#define QCONV_ENGINE_CPU_DRIVERS_CONVOLUTION_H_

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/views.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {

class ConvDriver : public Driver {
 public:
  // It may take `spare_bytes` for a second form of the weights.
  ConvDriver(const Layer& layer, PackedConv packed, const KernelSet& kernels,
             int64_t spare_bytes);

  std::string_view kernel_name() const override { return packed_.kernel.name; }
  std::string_view KernelFor(const Geometry& geometry, int64_t images,
                             int threads) const override;
  int64_t size_bytes() const override;
  ViewSupport view_support() const override;
  Striping StripingFor(const Geometry& geometry, int stripes) const override;

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override;

  const PackedConv& packed() const { return packed_; }
  // The packing that serves this call.
  const PackedConv& FormFor(const Geometry& geometry, int64_t images,
                            int threads) const;

  // Roughly what `threads` take for an image.
  double Nanoseconds(const Geometry& geometry, int threads) const;

  // Whether BandOf takes the layer: it has no full bias, and the window of
  // every row of the output meets the image.
  bool RunsRows(const Geometry& geometry) const;

  // The rows of the input that `rows` of the output read.
  Interval InputRows(const Geometry& geometry, Interval rows) const;

  // `rows` of the output as a layer of their own. Its input starts at the first
  // of InputRows, and its output at the first of `rows`, as do the tensors of
  // its followers.
  Geometry BandOf(const Geometry& geometry, Interval rows) const;

 private:
  bool PrefersWide(const Geometry& geometry, int64_t images, int threads) const;

  const Layer& layer_;
  const PackedConv packed_;
  // The layer in Winograd's form for 4x4 outputs, if it suits that. Only large
  // images repay its eight times the weights, so those are packed for the
  // first.
  std::optional<PackedConv> empty_wide_;
  mutable std::once_flag packs_wide_;
  mutable std::optional<PackedConv> wide_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_CONVOLUTION_H_
