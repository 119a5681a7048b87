// An implicit im2col: kernels get a list of pixels and walk each one's taps
// where they lie, in the image or, if its elements need converting, in a staged
// patch of it. Pixels are listed by the taps that lie on the image, so padding
// is skipped rather than multiplied.

#include <algorithm>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/conv/conv_tasks.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

// Listed pixels [first, first + count), which multiply the taps `y` by `x`.
struct PixelClass {
  int first = 0;
  int count = 0;
  TapRange y;
  TapRange x;
};
using PixelClasses = absl::InlinedVector<PixelClass, 25>;

// What a task's kernels read.
struct Source {
  InputPixels pixels;
  Patch y;
  Patch x;
};

class DenseTasks {
 public:
  DenseTasks(const PackedConv& conv, const ConvTiling& tiling)
      : conv_(conv),
        y_(tiling.y),
        x_(tiling.x),
        streams_(tiling.streams()),
        whole_rows_(conv.form == PackedConv::Form::kDenseRows),
        pixel_bytes_(conv.SourcePixelBytes()),
        row_runs_(y_.Runs()),
        column_runs_(whole_rows_
                         ? TapRuns{{{0, x_.outputs}, {0, x_.window.taps}}}
                         : x_.Runs()) {}

  void Run(const ConvTask& task, const ImageBuffers& image,
           Scratch& scratch) const {
    const Source source =
        conv_.reads_input_in_place
            ? Source{image.input, Patch::InPlace(y_, task.rows),
                     Patch::InPlace(x_, task.columns)}
            : Stage(task, image.input, scratch.patch);
    if (streams_) return Stream(task, source, image);
    const PixelClasses classes =
        ListPixels(task, source, image.output.stride, scratch);
    const bool sums_pixels = !conv_.pixel_sum_factors.empty();
    alignas(64) uint32_t initial[kMaxBlockChannels] = {};
    TileJob job;
    LaterWeights* const later = LaterWeightsOf(image, scratch);
    Upcoming upcoming;
    for (int64_t b = task.blocks.first; b < task.blocks.end; ++b) {
      if (image.Cancelled()) return;
      const ChannelBlock& block = conv_.blocks[b];
      AimJob(conv_, block, image, /*first_pixel=*/0, job);
      job.upcoming = WeightsAfter(conv_, b + 1, 1, later, upcoming);
      for (const PixelClass& pixels : classes) {
        job.pixels = pixels.count;
        job.source_offsets = scratch.source_offsets + pixels.first;
        job.output_offsets = scratch.output_offsets + pixels.first;
        job.initial = conv_.InitialSums(block, pixels.y, pixels.x, initial);
        SetWalk(block, pixels, source, job);
        if (sums_pixels) {
          uint32_t* const sums = scratch.pixel_sums + pixels.first;
          if (b == task.blocks.first) {
            conv_.kernel.sum_pixels(
                job, pixels.x.size() / job.columns * pixel_bytes_, sums);
          }
          job.pixel_sums = sums;
          job.pixel_sum_factors = &conv_.pixel_sum_factors[block.first_channel];
        }
        conv_.kernel.multiply(job);
      }
    }
  }

 private:
  void Stream(const ConvTask& task, const Source& source,
              const ImageBuffers& image) const {
    StreamJob job = {
        .pixels = task.columns.size(),
        .source_step = source.x.output_step * source.pixels.stride,
        .rows = conv_.rows(),
        .words = conv_.blocks.front().words,
        .source_row_step =
            source.y.tap_step * source.x.size * source.pixels.stride,
        .vectors = conv_.shape.output_channels() / conv_.kernel.lanes,
        .weights = conv_.stream_weights.data(),
        .initial = conv_.initial.data(),
        .epilogue = &conv_.epilogue};
    const int64_t column = task.columns.first;
    for (int64_t row = task.rows.first; row < task.rows.end; ++row) {
      job.source =
          source.pixels.At(source.y.PositionOf(row, 0) * source.x.size +
                           source.x.PositionOf(column, 0));
      job.output = image.output.At(row * x_.outputs + column);
      conv_.kernel.stream(job);
    }
  }

  Source Stage(const ConvTask& task, InputPixels input,
               AlignedBuffer& buffer) const {
    const Patch y = Patch::Staged(y_, task.rows);
    const Patch x = Patch::Staged(x_, task.columns, whole_rows_);
    const int64_t row_bytes = x.size * pixel_bytes_;
    // The last word of a run may reach past its pixel, to meet zero weights.
    uint8_t* const data = buffer.Reserve(y.size * row_bytes + kWordBytes);
    for (int64_t position = 0; position < y.size; ++position) {
      const int64_t row = y.InputAt(y_, position);
      uint8_t* const staged = data + position * row_bytes;
      if (y_.OnImage(row)) {
        StageRow(x, input.From(row * x_.inputs), staged);
      } else if (streams_) {
        // That kernel multiplies every tap.
        std::fill_n(staged, row_bytes,
                    conv_.padding[0] - Lowest(conv_.input_type));
      }
    }
    return {{data, pixel_bytes_}, y, x};
  }

  void StageRow(const Patch& x, InputPixels row, uint8_t* staged) const {
    const int64_t channels = conv_.shape.input_channels();
    const auto convert = [&](const uint8_t* from, int64_t count) {
      conv_.kernel.convert(from, conv_.input_type, count * channels, staged);
    };
    int64_t run = x.size;
    if (x.tap_by_tap) run = x_.window.dilation == 1 ? x_.window.taps : 1;
    for (int64_t position = 0; position < x.size; position += run) {
      int64_t column = x.InputAt(x_, position);
      for (const int64_t end = column + run; column < end;) {
        int64_t count = 1;
        if (x_.OnImage(column)) {
          if (row.stride == conv_.InputPixelBytes())
            count = std::min(end, x_.inputs) - column;
          convert(row.At(column), count);
        } else if (whole_rows_) {
          convert(conv_.padding.data(), count);
        }
        column += count;
        staged += count * pixel_bytes_;
      }
    }
  }

  PixelClasses ListPixels(const ConvTask& task, const Source& source,
                          int64_t output_step, Scratch& scratch) const {
    const int64_t source_step = source.x.output_step * source.pixels.stride;
    PixelClasses classes;
    int count = 0;
    for (const TapRun& y : row_runs_) {
      const Interval rows = y.outputs.Intersect(task.rows);
      if (rows.size() <= 0) continue;
      for (const TapRun& x : column_runs_) {
        const Interval columns = x.outputs.Intersect(task.columns);
        if (columns.size() <= 0) continue;
        classes.push_back({count,
                           static_cast<int>(rows.size() * columns.size()),
                           y.taps, x.taps});
        for (int64_t row = rows.first; row < rows.end; ++row) {
          int64_t from =
              (source.y.PositionOf(row, y.taps.first) * source.x.size +
               source.x.PositionOf(columns.first, x.taps.first)) *
              source.pixels.stride;
          int64_t to = (row * x_.outputs + columns.first) * output_step;
          for (int64_t i = columns.size(); i > 0; --i, ++count) {
            scratch.source_offsets[count] = from;
            scratch.output_offsets[count] = to;
            from += source_step;
            to += output_step;
          }
        }
      }
    }
    return classes;
  }

  void SetWalk(const ChannelBlock& block, const PixelClass& pixels,
               const Source& source, TileJob& job) const {
    job.source = source.pixels.data + int64_t{block.first_word} * kWordBytes;
    job.rows = pixels.x.size() > 0 ? pixels.y.size() : 0;
    job.columns = whole_rows_ ? 1 : std::max(pixels.x.size(), 1);
    job.words = block.words;
    job.source_row_step =
        source.y.tap_step * source.x.size * source.pixels.stride;
    job.source_column_step = source.x.tap_step * source.pixels.stride;
    job.weight_column_step = block.words * conv_.WordWeightBytes(block);
    job.weight_row_step = conv_.columns() * job.weight_column_step;
    job.weights = conv_.weights.data() + block.weights_offset +
                  pixels.y.first * job.weight_row_step +
                  pixels.x.first * job.weight_column_step;
    if (job.source_column_step == job.words * kWordBytes) {
      job.words *= job.columns;
      job.columns = 1;
    }
  }

  const PackedConv& conv_;
  const Axis& y_;
  const Axis& x_;
  const bool streams_;
  // Whether a run is a whole row of taps, padding included.
  const bool whole_rows_;
  const int64_t pixel_bytes_;
  const TapRuns row_runs_;
  const TapRuns column_runs_;
};

}  // namespace

void RunDenseConv(const PackedConv& conv, const ConvTiling& tiling,
                  std::span<const ImageBuffers> images, Team team) {
  const DenseTasks tasks(conv, tiling);
  RunTasks(conv, tiling, images, team,
           [&](auto&... task) { tasks.Run(task...); });
}

}  // namespace qconv::cpu
