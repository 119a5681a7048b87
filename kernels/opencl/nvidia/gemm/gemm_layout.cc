#include "kernels/opencl/nvidia/gemm/gemm_layout.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "base/integers.h"

namespace qconv::opencl::nvidia {
namespace {

// The most positions in a row of the line. Layers of many channels have less
// room for a halo, and tend to have narrow images.
int64_t MostPitch(int64_t pixel_bytes) {
  return std::clamp<int64_t>(4096 / pixel_bytes, 16, 64);
}

int Halo(const ConvShape& shape, int64_t pixel_bytes) {
  // With these an input pixel has at most 25 positions, so that a line is
  // shorter than its tensor has bytes.
  const auto suits = [&](const WindowAxis& axis) {
    return axis.stride == 1 && axis.span() <= 5 &&
           MostPadding(axis, shape.auto_pad) < axis.span();
  };
  if (!suits(shape.y) || !suits(shape.x) || pixel_bytes % 32 != 0) return 0;
  return static_cast<int>(RoundUp(
      (shape.y.span() - 1) * MostPitch(pixel_bytes) + shape.x.span() - 1, 8));
}

// The padding after one row or image is also that before the next.
int64_t PaddedLength(int64_t input, int64_t output, int64_t pad_before,
                     const WindowAxis& axis) {
  return std::max(input + pad_before, output + axis.span() - 1 - pad_before);
}

// `alignment` divides the bytes of a pixel and of a slice.
int ChunkBytes(int64_t alignment) {
  return alignment % 4 == 0 ? static_cast<int>(std::gcd(alignment, 16)) : 0;
}

int PieceBytes(int64_t alignment) {
  if (alignment % 64 == 0) return 16;
  return alignment % 8 == 4 ? 4 : 8;
}

// The fewest whose outputs fill whole tiles.
int64_t SliceGroups(const ConvShape& shape) {
  return std::min(32 / std::gcd(shape.group_outputs, 32), shape.groups);
}

}  // namespace

GemmLayout::GemmLayout(const ConvShape& shape, DataType input_type)
    : pixel_bytes(PixelBytes(input_type, shape.input_channels())),
      slice_groups(SliceGroups(shape)),
      slice_bytes(PixelBytes(input_type, slice_groups * shape.group_inputs)),
      slice_channels(slice_groups * shape.group_outputs),
      padded(MostPadding(shape.y, shape.auto_pad) > 0 ||
             MostPadding(shape.x, shape.auto_pad) > 0),
      pointwise(!padded && shape.taps() == 1 && shape.y.stride == 1 &&
                shape.x.stride == 1),
      chunk(ChunkBytes(std::gcd(pixel_bytes, slice_bytes))),
      piece(PieceBytes(std::gcd(pixel_bytes, slice_bytes))),
      row_taps(shape.x.taps),
      run_taps(gathers() && !sliced() && shape.x.dilation == 1 ? shape.x.taps
                                                               : 1),
      run_pitch(gathers() ? RoundUp(run_taps * slice_bytes, 16) : slice_bytes),
      depth(shape.taps() / run_taps * run_pitch),
      weight_pitch(RoundUp(depth, 128)),
      channels(RoundUp(shape.output_channels(), 32)),
      order_channels(
          slice_channels % 64 == 0 && shape.output_channels() % 64 == 0 ? 64
                                                                        : 32),
      uneven_output(shape.output_channels() % 4 != 0 &&
                    shape.output_channels() > 8),
      fresh_share(std::min(1.0, 1.0 * shape.y.stride * shape.x.stride /
                                    static_cast<double>(shape.taps()))),
      halo(sliced() ? 0 : Halo(shape, pixel_bytes)) {}

bool GemmLayout::Addressable() const {
  // Gathering also measures up to 2^14 columns of padding in bytes.
  return SaturatingProduct({channels + 1, weight_pitch}) < 1 << 30 &&
         (chunk != 0 || pixel_bytes < 1 << 12);
}

bool GemmLayout::Streams() const {
  // A word has a bit for each tap or piece that padding may hit.
  const int64_t turn = int64_t{4} * piece;
  const bool whole_taps = chunk != 0 && run_pitch % turn == 0;
  return (whole_taps ? depth / run_pitch : CeilDiv(depth, turn)) <= 32;
}

PatchLine::PatchLine(const ConvShape& shape, const GemmLayout& layout,
                     const Geometry& geometry)
    : pitch(PaddedLength(geometry.input.width, geometry.output.width,
                         geometry.pad_left, shape.x)),
      rows(PaddedLength(geometry.input.height, geometry.output.height,
                        geometry.pad_top, shape.y)),
      strip_width(geometry.output.width) {
  const int64_t most = MostPitch(layout.pixel_bytes);
  if (pitch <= most) return;
  const int64_t overlap = shape.x.span() - 1;
  strips = CeilDiv(strip_width, most - overlap);
  strip_width = CeilDiv(strip_width, strips);
  pitch = strip_width + overlap;
}

int64_t MostPadding(const WindowAxis& axis, AutoPad auto_pad) {
  const bool same =
      auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower;
  return same ? axis.span() / 2 : std::max(axis.pad_before, axis.pad_after);
}

}  // namespace qconv::opencl::nvidia
