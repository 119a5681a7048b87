// Cuts a task into squares of 2x2 outputs. Some squares at a time have their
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

constexpr int kTerms = kWinogradSide * kWinogradSide;
// The transformed inputs stay in the level 2 cache.
constexpr int64_t kPatchBytes = 256 << 10;
static_assert(4 * kWinogradSquares <= kMaxListedPixels);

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
        row_squares_(CeilDiv(task.columns.size(), 2)) {}

  void Run() {
    const int64_t squares = CeilDiv(task_.rows.size(), 2) * row_squares_;
    const int64_t parts = CeilDiv(
        squares,
        std::clamp<int64_t>(kPatchBytes / (kTerms * words_ * kWordBytes), 1,
                            kWinogradSquares));
    for (int64_t part = 0; part < parts; ++part) {
      RunSquares(PartOf(squares, parts, part));
    }
  }

 private:
  void RunSquares(Interval squares) {
    const int64_t square_bytes = words_ * kWordBytes;
    // An odd number of cache lines, so that the terms fall in different sets.
    const int64_t term_step = RoundUp(squares.size() * square_bytes, 128) + 64;
    uint8_t* const terms = scratch_.patch.Reserve(kTerms * term_step);
    for (int64_t i = 0; i < squares.size(); ++i) {
      const int64_t square = squares.first + i;
      const int64_t row = task_.rows.first + square / row_squares_ * 2;
      const int64_t column = task_.columns.first + square % row_squares_ * 2;
      scratch_.source_offsets[i] = i * square_bytes;
      Transform(row, column, term_step, terms + i * square_bytes);
      ListOutputs(row, column, scratch_.output_offsets + 4 * i);
    }
    TileJob job = {.pixels = static_cast<int>(4 * squares.size()),
                   .source = terms,
                   .source_offsets = scratch_.source_offsets,
                   .output_offsets = scratch_.output_offsets};
    job.words = words_;
    job.source_column_step = term_step;
    for (int64_t b = task_.blocks.first; b < task_.blocks.end; ++b) {
      if (image_.Cancelled()) return;
      const ChannelBlock& block = conv_.blocks[b];
      AimJob(conv_, block, image_, /*first_pixel=*/0, job);
      job.initial = &conv_.initial[block.first_channel];
      job.weights = conv_.weights.data() + block.weights_offset;
      job.weight_column_step = words_ * conv_.WordWeightBytes(block);
      conv_.kernel.multiply(job);
    }
  }

  void Transform(int64_t row, int64_t column, int64_t term_step,
                 uint8_t* terms) const {
    const int64_t channels = conv_.shape.input_channels();
    const uint8_t* pixels[kTerms];
    for (int i = 0; i < kTerms; ++i) {
      const int64_t y = y_.InputOf(row, i / kWinogradSide);
      const int64_t x = x_.InputOf(column, i % kWinogradSide);
      pixels[i] = y_.OnImage(y) && x_.OnImage(x)
                      ? image_.input.At(y * x_.inputs + x)
                      : conv_.padding.data();
    }
    conv_.kernel.transform(pixels, conv_.input_type, channels, term_step,
                           terms);
  }

  // Last to first. An output beyond the task takes the place of its neighbour,
  // which is written after it.
  void ListOutputs(int64_t row, int64_t column, int64_t* offsets) const {
    for (int i = 0; i < 4; ++i) {
      const int64_t y = std::min(row + i / 2, task_.rows.end - 1);
      const int64_t x = std::min(column + i % 2, task_.columns.end - 1);
      offsets[3 - i] = (y * x_.outputs + x) * image_.output.stride;
    }
  }

  const PackedConv& conv_;
  const Axis& y_;
  const Axis& x_;
  const ConvTask& task_;
  const ImageBuffers& image_;
  Scratch& scratch_;
  const int64_t words_;
  const int64_t row_squares_;
};

}  // namespace

void RunWinogradConv(const PackedConv& conv, const ConvTiling& tiling,
                     std::span<const ImageBuffers> images, Team team) {
  RunTasks(conv, tiling, images, team,
           [&](auto&... task) { WinogradTask(conv, tiling, task...).Run(); });
}

}  // namespace qconv::cpu
