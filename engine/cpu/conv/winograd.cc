// Cuts a task into squares of outputs. Some squares at a time have their
// inputs transformed, and then meet each block's weights.

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/conv/conv_tasks.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

constexpr int kMaxTerms = 6 * 6;
// The transformed inputs and their products stay in the level 2 cache, beside
// the weights. Where those do not fit, more squares share each pass over them.
constexpr int64_t kPatchBytes = 256 << 10;
constexpr int64_t kCachedWeightBytes = 512 << 10;
constexpr int64_t kLargePatchBytes = 1 << 20;

// An odd number of cache lines, so that the terms fall in different sets.
int64_t TermStep(int64_t bytes) { return RoundUp(bytes, 128) + 64; }

class WinogradTask {
 public:
  WinogradTask(const PackedConv& conv, const ConvTiling& tiling,
               const ConvTask& task, const ImageBuffers& image,
               Scratch& scratch)
      : conv_(conv),
        y_(tiling.y),
        x_(tiling.x),
        task_(task),
        image_(image),
        scratch_(scratch),
        words_(conv.blocks.front().words),
        side_(conv.kernel.square_side),
        terms_(conv.rows() * conv.columns()),
        row_squares_(CeilDiv(task.columns.size(), side_)) {}

  void Run() {
    const int64_t squares = CeilDiv(task_.rows.size(), side_) * row_squares_;
    const int64_t room = conv_.weight_bytes > kCachedWeightBytes
                             ? kLargePatchBytes
                             : kPatchBytes;
    const int64_t parts = CeilDiv(
        squares, std::clamp<int64_t>(
                     room / terms_ / (words_ * kWordBytes + ProductBytes()), 1,
                     kMaxListedPixels));
    for (int64_t part = 0; part < parts; ++part) {
      RunSquares(PartOf(squares, parts, part));
    }
  }

 private:
  // Of one square and term.
  int64_t ProductBytes() const {
    return conv_.kernel.max_vectors * conv_.vector_bytes();
  }

  void RunSquares(Interval squares) {
    const int64_t square_bytes = words_ * kWordBytes;
    const int64_t term_step = TermStep(squares.size() * square_bytes);
    const int64_t product_step = TermStep(squares.size() * ProductBytes());
    const int64_t pixels = squares.size() * side_ * side_;
    uint8_t* const terms =
        scratch_.patch.Reserve(terms_ * (term_step + product_step));
    auto* const output_offsets = reinterpret_cast<int64_t*>(
        scratch_.patch_sources.Reserve(pixels * int64_t{sizeof(int64_t)}));
    for (int64_t i = 0; i < squares.size(); ++i) {
      const int64_t square = squares.first + i;
      const int64_t row = task_.rows.first + square / row_squares_ * side_;
      const int64_t column =
          task_.columns.first + square % row_squares_ * side_;
      scratch_.source_offsets[i] = i * square_bytes;
      Transform(row, column, term_step, terms + i * square_bytes);
      ListOutputs(row, column, output_offsets + (i + 1) * side_ * side_);
    }
    TileJob job = {.pixels = static_cast<int>(pixels),
                   .source = terms,
                   .source_offsets = scratch_.source_offsets,
                   .output_offsets = output_offsets};
    LaterWeights* const later = LaterWeightsOf(image_, scratch_);
    Upcoming upcoming;
    job.words = words_;
    job.source_column_step = term_step;
    job.products = terms + terms_ * term_step;
    job.product_step = product_step;
    for (int64_t b = task_.blocks.first; b < task_.blocks.end; ++b) {
      if (image_.Cancelled()) return;
      const ChannelBlock& block = conv_.blocks[b];
      AimJob(conv_, block, image_, /*first_pixel=*/0, job);
      job.upcoming = WeightsAfter(conv_, b + 1, 1, later, upcoming);
      // The first squares have brought the layer's own.
      if (squares.first > 0)
        job.upcoming = later == nullptr ? nullptr : &later->upcoming;
      job.initial = &conv_.initial[block.first_channel];
      job.weights = conv_.weights.data() + block.weights_offset;
      job.weight_column_step = words_ * conv_.WordWeightBytes(block);
      conv_.kernel.multiply(job);
    }
  }

  void Transform(int64_t row, int64_t column, int64_t term_step,
                 uint8_t* terms) const {
    const int64_t channels = conv_.shape.input_channels();
    const uint8_t* pixels[kMaxTerms];
    const uint8_t** pixel = pixels;
    const int64_t top = y_.InputOf(row, 0);
    const int64_t left = x_.InputOf(column, 0);
    const int64_t side = side_ + 2;
    const int64_t stride = image_.input.stride;
    const Interval inside =
        Interval{-left, x_.inputs - left}.Intersect({0, side});
    for (int64_t y = top; y < top + side; ++y, pixel += side) {
      if (!y_.OnImage(y) || inside.size() < side)
        std::fill_n(pixel, side, conv_.padding.data());
      if (!y_.OnImage(y) || inside.size() <= 0) continue;
      const uint8_t* next =
          image_.input.At(y * x_.inputs + left + inside.first);
      for (int64_t x = inside.first; x < inside.end; ++x, next += stride)
        pixel[x] = next;
    }
    conv_.kernel.transform(pixels, conv_.input_type, channels, term_step,
                           terms);
  }

  // Last to first. An output beyond the task takes the place of its neighbour,
  // which is written after it.
  void ListOutputs(int64_t row, int64_t column, int64_t* end) const {
    // Copies, as the stores could alias the originals.
    const int64_t side = side_;
    const int64_t stride = image_.output.stride;
    const int64_t last = std::min(side, task_.columns.end - column) - 1;
    for (int64_t y = row; y < row + side; ++y) {
      int64_t offset =
          (std::min(y, task_.rows.end - 1) * x_.outputs + column) * stride;
      for (int64_t x = 0; x < side; ++x) {
        *--end = offset;
        if (x < last) offset += stride;
      }
    }
  }

  const PackedConv& conv_;
  const Axis& y_;
  const Axis& x_;
  const ConvTask& task_;
  const ImageBuffers& image_;
  Scratch& scratch_;
  const int64_t words_;
  const int64_t side_;
  const int terms_;
  const int64_t row_squares_;
};

}  // namespace

void RunWinogradConv(const PackedConv& conv, const ConvTiling& tiling,
                     std::span<const ImageBuffers> images, Team team) {
  RunTasks(conv, tiling, images, team,
           [&](auto&... task) { WinogradTask(conv, tiling, task...).Run(); });
}

}  // namespace qconv::cpu
