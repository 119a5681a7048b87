// A depthwise layer has no channels to sum over, so its words hold vertically
// adjacent taps instead. A band of rows is interleaved into such words, one
// block of channels at a time, and then multiplied like a dense layer.

#include <algorithm>
#include <cstdint>
#include <span>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/conv/conv_tasks.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

class DepthwiseTask {
 public:
  DepthwiseTask(const PackedConv& conv, const ConvTiling& tiling,
                const ConvTask& task, const ImageBuffers& image,
                Scratch& scratch)
      : conv_(conv),
        y_(tiling.y),
        x_(tiling.x),
        task_(task),
        image_(image),
        scratch_(scratch),
        patch_(Patch::Staged(x_, task.columns)),
        band_rows_(std::min(tiling.band_rows, task.rows.size())),
        taps_per_row_(int64_t{conv.rows()} * conv.kernel.elements_per_word),
        column_offsets_(
            reinterpret_cast<int64_t*>(scratch.patch_sources.Reserve(
                (patch_.size + band_rows_ * taps_per_row_) * 8))),
        row_offsets_(column_offsets_ + patch_.size) {}

  void Run() {
    ListColumns();
    InterleaveJob gather = {.row_offsets = row_offsets_,
                            .column_offsets = column_offsets_,
                            .columns = patch_.size,
                            .padding = conv_.padding.data(),
                            .input_type = conv_.input_type};
    const bool slides = conv_.slides();
    if (!slides) {
      gather.destination = scratch_.patch.Reserve(
          band_rows_ * conv_.rows() * patch_.size *
          conv_.WordWeightBytes(conv_.blocks[task_.blocks.first]));
    }
    TileJob job = {.source = gather.destination,
                   .source_offsets = scratch_.source_offsets,
                   .output_offsets = scratch_.output_offsets,
                   .rows = conv_.rows(),
                   .words = x_.window.taps};
    int listed_vectors = 0;
    for (int64_t row = task_.rows.first; row < task_.rows.end;
         row += band_rows_) {
      const int64_t rows = std::min(band_rows_, task_.rows.end - row);
      ListRows({row, row + rows});
      gather.groups = rows * conv_.rows();
      job.pixels = static_cast<int>(rows * task_.columns.size());
      for (int64_t b = task_.blocks.first; b < task_.blocks.end; ++b) {
        if (image_.Cancelled()) return;
        const ChannelBlock& block = conv_.blocks[b];
        gather.image = image_.input.data + int64_t{block.first_channel} *
                                               ElementBytes(conv_.input_type);
        gather.channels = block.channels;
        AimJob(conv_, block, image_, row * x_.outputs + task_.columns.first,
               job);
        job.weights = conv_.weights.data() + block.weights_offset;
        job.initial = &conv_.initial[block.first_channel];
        if (slides) {
          conv_.kernel.slide(gather, x_.window.stride, job);
          continue;
        }
        if (block.vectors != listed_vectors) {
          SetWalk(conv_.WordWeightBytes(block), job);
          listed_vectors = block.vectors;
        }
        conv_.kernel.interleave(gather);
        conv_.kernel.multiply(job);
      }
    }
  }

 private:
  void ListColumns() {
    const int64_t pixel_bytes = image_.input.stride;
    for (int64_t position = 0; position < patch_.size; ++position) {
      const int64_t column = patch_.InputAt(x_, position);
      column_offsets_[position] =
          x_.OnImage(column) ? column * pixel_bytes : -1;
    }
    const int64_t output_step = image_.output.stride;
    ListBand(x_.outputs * output_step, output_step, scratch_.output_offsets);
  }

  void ListRows(Interval rows) {
    const int64_t row_bytes = x_.inputs * image_.input.stride;
    int64_t* offset = row_offsets_;
    for (int64_t row = rows.first; row < rows.end; ++row) {
      for (int64_t tap = 0; tap < taps_per_row_; ++tap) {
        const int64_t input = y_.InputOf(row, tap);
        const bool counts = tap < y_.window.taps && y_.OnImage(input);
        *offset++ = counts ? input * row_bytes : -1;
      }
    }
  }

  // For blocks that take `word_bytes` for each staged column.
  void SetWalk(int64_t word_bytes, TileJob& job) {
    job.source_row_step = patch_.size * word_bytes;
    job.source_word_step = patch_.tap_step * word_bytes;
    job.weight_row_step = job.words * word_bytes;
    ListBand(job.rows * job.source_row_step, patch_.output_step * word_bytes,
             scratch_.source_offsets);
  }

  void ListBand(int64_t row_step, int64_t column_step, int64_t* offsets) const {
    const int64_t columns = task_.columns.size();
    for (int64_t row = 0, rows = band_rows_; row < rows; ++row) {
      int64_t offset = row * row_step;
      for (int64_t i = 0; i < columns; ++i, offset += column_step) {
        *offsets++ = offset;
      }
    }
  }

  const PackedConv& conv_;
  const Axis& y_;
  const Axis& x_;
  const ConvTask& task_;
  const ImageBuffers& image_;
  Scratch& scratch_;
  const Patch patch_;
  const int64_t band_rows_;
  // The kernel's height, rounded up to whole words.
  const int64_t taps_per_row_;
  int64_t* const column_offsets_;
  int64_t* const row_offsets_;
};

}  // namespace

void RunDepthwiseConv(const PackedConv& conv, const ConvTiling& tiling,
                      std::span<const ImageBuffers> images, Team team) {
  RunTasks(conv, tiling, images, team,
           [&](auto&... task) { DepthwiseTask(conv, tiling, task...).Run(); });
}

}  // namespace qconv::cpu
