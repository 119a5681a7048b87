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

int PieceBytes(int64_t pixel_bytes) {
  if (pixel_bytes % 64 == 0) return 16;
  return pixel_bytes % 8 == 4 ? 4 : 8;
}

}  // namespace

GemmLayout::GemmLayout(const ConvShape& shape, DataType input_type)
    : pixel_bytes(PixelBytes(input_type, shape.input_channels())),
      padded(MostPadding(shape.y, shape.auto_pad) > 0 ||
             MostPadding(shape.x, shape.auto_pad) > 0),
      pointwise(!padded && shape.taps() == 1 && shape.y.stride == 1 &&
                shape.x.stride == 1),
      chunk(pixel_bytes % 4 == 0 ? static_cast<int>(std::gcd(pixel_bytes, 16))
                                 : 0),
      piece(PieceBytes(pixel_bytes)),
      row_taps(shape.x.taps),
      run_taps(chunk == 0 && shape.x.dilation == 1 ? shape.x.taps : 1),
      run_pitch(chunk == 0 ? RoundUp(run_taps * pixel_bytes, 16) : pixel_bytes),
      depth(shape.taps() / run_taps * run_pitch),
      weight_pitch(RoundUp(depth, 128)),
      channels(RoundUp(shape.output_channels(), 32)),
      order_channels(shape.output_channels() % 64 == 0 ? 64 : 32),
      halo(Halo(shape, pixel_bytes)) {}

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
