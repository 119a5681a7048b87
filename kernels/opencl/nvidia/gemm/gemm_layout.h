// How a layer's taps and pixels line up for the tensor-core kernels.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_LAYOUT_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_LAYOUT_H_

#include <algorithm>
#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::opencl::nvidia {

// gemm_tile.cl and stream_loads.cl explain the fields.
struct GemmLayout {
  GemmLayout(const ConvShape& shape, DataType input_type);

  // Whether offsets fit the kernel's 32 bits.
  bool Addressable() const;
  // Of one order of the weights, with the row that counts inputs.
  int64_t weight_bytes() const { return (channels + 1) * weight_pitch; }
  // Whether the input is realigned in registers.
  bool gathers() const { return chunk == 0; }
  // Whether stream_loads.cl takes the layer.
  bool Streams() const;

  // Where the inputs of `slice` start in a pixel.
  int64_t SliceOffset(int64_t slice) const {
    return std::min(slice * slice_bytes, pixel_bytes - slice_bytes);
  }
  bool sliced() const { return slice_bytes < pixel_bytes; }

  int64_t pixel_bytes;
  int64_t slice_groups;
  int64_t slice_bytes;
  int64_t slice_channels;
  bool padded;
  // Whether each output pixel reads the input pixel of the same number.
  bool pointwise;
  int chunk;
  int piece;
  int row_taps;
  int run_taps;
  int64_t run_pitch;
  // In bytes.
  int64_t depth;
  int64_t weight_pitch;
  // The output channels, rounded up to a multiple of 32.
  int64_t channels;
  int order_channels;
  // Whether 8-bit outputs pass through gemm_staging.cl.
  bool uneven_output;
  // The part of a pixel's taps that its neighbours have not read.
  double fresh_share;
  // 0 if patch_loads.cl does not take the layer.
  int halo;
};

// One image of patch_loads.cl's line, for a layout with a halo.
struct PatchLine {
  PatchLine(const ConvShape& shape, const GemmLayout& layout,
            const Geometry& geometry);

  int64_t size() const { return strips * rows * pitch; }

  int64_t pitch;
  int64_t rows;
  int64_t strips = 1;
  int64_t strip_width;
};

// The most that `axis` is padded on either side, at any input size.
int64_t MostPadding(const WindowAxis& axis, AutoPad auto_pad);

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_GEMM_GEMM_LAYOUT_H_
