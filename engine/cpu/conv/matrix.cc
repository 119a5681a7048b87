// Runs a dense layer on a matrix unit. A task's pixels are covered with strips,
// which lie in the image itself for most 1x1 layers and otherwise in a
// TapGroupPatch.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <span>

#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/conv/conv_tasks.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/conv/tap_group_patch.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/amx/matrix_job.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

// Far enough ahead to hide the latency of memory.
constexpr int64_t kOutputLeadPixels = int64_t{2} * kPartPixels;

// A job's lists, in a thread's scratch memory.
struct Lists {
  Lists(int64_t max_strips, AlignedBuffer& buffer) {
    const int64_t pixels = max_strips * kStripPixels;
    output_offsets = reinterpret_cast<int64_t*>(
        buffer.Reserve(pixels * (sizeof(int64_t) + sizeof(uint32_t)) +
                       max_strips * sizeof(void*)));
    strips = reinterpret_cast<const uint8_t**>(output_offsets + pixels);
    pixel_sums = reinterpret_cast<uint32_t*>(strips + max_strips);
  }

  int64_t* output_offsets;
  const uint8_t** strips;
  uint32_t* pixel_sums;
};

class MatrixTasks {
 public:
  MatrixTasks(const PackedConv& conv, const ConvTiling& tiling,
              std::span<const ImageBuffers> images)
      : conv_(conv),
        tiling_(tiling),
        images_(images),
        patch_(conv, tiling),
        max_strips_(tiling.max_rows() *
                    CeilDiv(tiling.max_columns(), kStripPixels)) {}

  void Run(int64_t index, Scratch& scratch) const {
    const ConvTask task = tiling_.Task(index);
    const ImageBuffers& image = images_[task.image];
    if (image.Cancelled()) return;
    const Lists lists(max_strips_, scratch.patch_sources);
    const ChannelBlock& block = conv_.blocks[task.blocks.first];

    MatrixJob job = {
        .output_element_bytes = ElementBytes(conv_.epilogue.output_type),
        .pixel_step = conv_.tap_group.bytes,
        .step_offsets = patch_.step_offsets().data(),
        .steps = std::ssize(patch_.step_offsets()),
        .tap_marks = conv_.tap_marks.data(),
        .output_lead = kOutputLeadPixels * image.output.stride};
    AimJob(conv_, block, image, /*first_pixel=*/0, job.tile);
    job.tile.channels = static_cast<int>(ChannelsOf(task).size());
    job.tile.weights = conv_.weights.data() + block.weights_offset;
    job.tile.initial = &conv_.initial[block.first_channel];
    ListStrips(
        task,
        ReadsInPlace(task, image.input)
            ? image.input.data + task.columns.first * conv_.tap_group.bytes
            : patch_.Stage(task, image.input, scratch.patch),
        lists, job);
    if (!conv_.pixel_sum_factors.empty()) {
      conv_.kernel.matrices->sum_pixels(job, lists.pixel_sums);
      job.tile.pixel_sums = lists.pixel_sums;
      job.tile.pixel_sum_factors =
          &conv_.pixel_sum_factors[block.first_channel];
    }
    Upcoming upcoming;
    job.tile.upcoming =
        UpcomingAfter(index, task, LaterWeightsOf(image, scratch), upcoming);
    conv_.kernel.matrices->multiply(job);
    RunFollowers(conv_, tiling_, task, image);
  }

 private:
  Interval ChannelsOf(const ConvTask& task) const {
    const ChannelBlock& last = conv_.blocks[task.blocks.end - 1];
    return {conv_.blocks[task.blocks.first].first_channel,
            last.first_channel + last.channels};
  }

  // Whether the image already is a patch. Lines that are not aligned would take
  // twice as long to load, each time.
  bool ReadsInPlace(const ConvTask& task, InputPixels input) const {
    return conv_.reads_input_in_place && tiling_.is_flat() &&
           conv_.tap_group.bytes == conv_.InputPixelBytes() &&
           conv_.tap_group.bytes == input.stride &&
           task.columns.end >= kStripPixels &&
           reinterpret_cast<uintptr_t>(input.data) % kLineBytes == 0;
  }

  // Each strip starts at the next output, except that the last is moved back so
  // as to end at the last. Positions that are no output's, or are already
  // covered, aim at the output that follows them.
  void ListStrips(const ConvTask& task, const uint8_t* source,
                  const Lists& lists, MatrixJob& job) const {
    const int64_t pitch = patch_.pitch();
    const int64_t columns = task.columns.size();
    const int64_t last_start =
        (task.rows.size() - 1) * pitch + columns - kStripPixels;
    const int64_t step = images_[task.image].output.stride;
    int64_t* offsets = lists.output_offsets;
    int strips = 0;
    // The next output.
    int64_t row = 0;
    int64_t column = 0;
    while (row < task.rows.size()) {
      int64_t position = std::min(row * pitch + column, last_start);
      lists.strips[strips++] = source + position * conv_.tap_group.bytes;
      for (const int64_t end = position + kStripPixels; position < end;) {
        const int64_t offset = ((task.rows.first + row) * tiling_.x.outputs +
                                task.columns.first + column) *
                               step;
        const int64_t next = std::min(row * pitch + column, end);
        for (; position < next; ++position) *offsets++ = offset;
        const int64_t count = std::min(end - position, columns - column);
        for (int64_t i = 0; i < count; ++i) *offsets++ = offset + i * step;
        position += count;
        column += count;
        if (column == columns) {
          ++row;
          column = 0;
        }
      }
    }
    job.strips = lists.strips;
    job.tile.output_offsets = lists.output_offsets;
    job.tile.pixels = strips * kStripPixels;
  }

  // A thread takes its tasks in order.
  Upcoming* UpcomingAfter(int64_t index, const ConvTask& task,
                          LaterWeights* later, Upcoming& own) const {
    if (index + 1 != (later == nullptr ? 0 : later->end_task) &&
        index + 1 < tiling_.task_count()) {
      const ConvTask next = tiling_.Task(index + 1);
      if (next.blocks.first == task.blocks.first) return &(own = InputOf(next));
    }
    return WeightsAfter(conv_, task.blocks.end, task.blocks.size(), later, own);
  }

  // Empty unless the task reads most of what lies between its first input and
  // its last.
  Upcoming InputOf(const ConvTask& task) const {
    const auto inputs_of = [](const Axis& axis, Interval outputs) {
      return Interval{axis.InputOf(outputs.first, 0),
                      axis.InputOf(outputs.end - 1, axis.window.taps - 1) + 1}
          .Intersect({0, axis.inputs});
    };
    const Interval rows = inputs_of(tiling_.y, task.rows);
    const Interval columns = inputs_of(tiling_.x, task.columns);
    if (rows.size() <= 0 || columns.size() <= 0) return {};
    const int64_t pixels =
        (rows.size() - 1) * tiling_.x.inputs + columns.size();
    const int64_t read = Patch::Staged(tiling_.y, task.rows).size *
                         Patch::Staged(tiling_.x, task.columns).size;
    if (pixels > 2 * read) return {};
    const int64_t first = rows.first * tiling_.x.inputs + columns.first;
    const InputPixels& input = images_[task.image].input;
    return {input.At(first),
            input.At(first + pixels - 1) + conv_.InputPixelBytes()};
  }

  const PackedConv& conv_;
  const ConvTiling& tiling_;
  const std::span<const ImageBuffers> images_;
  const TapGroupPatch patch_;
  const int64_t max_strips_;
};

}  // namespace

void RunMatrixConv(const PackedConv& conv, const ConvTiling& tiling,
                   std::span<const ImageBuffers> images, Team team) {
  const MatrixTasks tasks(conv, tiling, images);
  team.Run(tiling.task_count(),
           [&](int64_t index, Scratch& scratch) { tasks.Run(index, scratch); });
}

}  // namespace qconv::cpu
