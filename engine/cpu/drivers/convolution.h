// The driver of integer, float and binary convolutions.

#ifndef QCONV_ENGINE_CPU_DRIVERS_CONVOLUTION_H_
#define QCONV_ENGINE_CPU_DRIVERS_CONVOLUTION_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/views.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {

class ConvDriver : public Driver {
 public:
  ConvDriver(const Layer& layer, PackedConv packed)
      : layer_(layer), packed_(std::move(packed)) {}

  std::string_view kernel_name() const override { return packed_.kernel.name; }
  int64_t size_bytes() const override { return packed_.SizeBytes(); }
  ViewSupport view_support() const override;

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override;

  const PackedConv& packed() const { return packed_; }

  // Whether RunRows takes the layer: it has no full bias, and the window of
  // every row of the output meets the image.
  bool RunsRows(const Geometry& geometry) const;

  // The rows of the input that `rows` of the output read.
  Interval InputRows(const Geometry& geometry, Interval rows) const;

  // Computes `rows` of the output on the calling thread. The input of `image`
  // starts at the first of InputRows, and its output at the first of `rows`, as
  // do the tensors of its followers.
  void RunRows(const Geometry& geometry, Interval rows,
               const ImageBuffers& image, Scratch& scratch) const;

 private:
  const Layer& layer_;
  const PackedConv packed_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_CONVOLUTION_H_
