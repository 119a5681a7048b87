#include "engine/cpu/conv/tap_group_patch.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/image_buffers.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/amx/matrix_job.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

TapGroupPatch::Planes::Planes(const Axis& axis, int group_taps, int64_t outputs)
    : axis(axis) {
  const WindowAxis& window = axis.window;
  for (int64_t tap = 0; tap < window.taps; tap += group_taps) {
    const int64_t offset = tap * window.dilation % window.stride;
    const int64_t shift = tap * window.dilation / window.stride;
    const int64_t phase =
        std::ranges::find(phases, offset, &Phase::offset) - phases.begin();
    if (phase == std::ssize(phases)) phases.push_back({offset});
    phases[phase].reach = shift;
    phase_of_group.push_back(phase);
    shift_of_group.push_back(shift);
    size = outputs + shift;
  }
}

TapGroupPatch::TapGroupPatch(const PackedConv& conv, const ConvTiling& tiling)
    : conv_(conv),
      y_(tiling.y, conv.tap_group.rows, tiling.max_rows()),
      x_(tiling.x, conv.tap_group.columns, tiling.max_columns()),
      plane_bytes_(y_.size * x_.size * conv.tap_group.bytes) {
  step_offsets_.reserve(conv.tap_group.bytes / kLineBytes * conv.rows() *
                        conv.columns());
  for (int y = 0; y < conv.rows(); ++y) {
    for (int x = 0; x < conv.columns(); ++x) {
      const int64_t plane =
          y_.phase_of_group[y] * std::ssize(x_.phases) + x_.phase_of_group[x];
      const int64_t shift =
          y_.shift_of_group[y] * pitch() + x_.shift_of_group[x];
      for (int64_t line = 0; line < conv.tap_group.bytes; line += kLineBytes) {
        step_offsets_.push_back(plane * plane_bytes_ +
                                shift * conv.tap_group.bytes + line);
      }
    }
  }
}

const uint8_t* TapGroupPatch::Stage(const ConvTask& task, InputPixels input,
                                    AlignedBuffer& buffer) const {
  const TapGroup& tap_group = conv_.tap_group;
  const int64_t margin = kStripPixels * tap_group.bytes;
  const int64_t planes = std::ssize(y_.phases) * std::ssize(x_.phases);
  uint8_t* const patch =
      buffer.Reserve(margin + planes * plane_bytes_) + margin;
  const int64_t channels = conv_.shape.group_inputs;
  uint8_t* plane = patch;
  for (const Phase& y : y_.phases) {
    for (const Phase& x : x_.phases) {
      const int64_t column = x_.axis.InputOf(task.columns.first, 0) + x.offset;
      for (int64_t i = 0; i < task.rows.size() + y.reach; ++i) {
        for (int64_t tap = 0; tap < tap_group.rows; ++tap) {
          const int64_t row =
              y_.axis.InputOf(task.rows.first + i, tap) + y.offset;
          StageRow(y_.axis.OnImage(row) ? input.From(row * x_.axis.inputs)
                                        : InputPixels{},
                   column, task.columns.size() + x.reach,
                   plane + i * pitch() * tap_group.bytes +
                       tap * tap_group.columns * channels);
        }
      }
      plane += plane_bytes_;
    }
  }
  return patch;
}

void TapGroupPatch::StageRow(InputPixels row, int64_t column, int64_t count,
                             uint8_t* tap_groups) const {
  const TapGroup& tap_group = conv_.tap_group;
  const int64_t channels = conv_.shape.group_inputs;
  const int64_t stride = x_.axis.window.stride;
  const int64_t inputs = row.data == nullptr ? 0 : x_.axis.inputs;
  const int zero =
      static_cast<uint8_t>(conv_.padding[0] - Lowest(conv_.input_type));
  for (int64_t i = 0, runs = 1; i < count; i += runs) {
    const int64_t first = column + i * stride;
    const Interval taps =
        Interval{first, first + tap_group.columns}.Intersect({0, inputs});
    uint8_t* const destination = tap_groups + i * tap_group.bytes;
    if (taps.size() == tap_group.columns) {
      runs = std::min(count - i, (inputs - taps.end) / stride + 1);
    } else {
      runs = 1;
      std::memset(destination, zero, tap_group.columns * channels);
      if (taps.size() <= 0) continue;
    }
    conv_.kernel.matrices->copy(
        {.input = row.At(taps.first),
         .input_step = stride * row.stride,
         .input_type = conv_.input_type,
         .destination = destination + (taps.first - first) * channels,
         .destination_step = tap_group.bytes,
         .count = runs,
         .bytes = taps.size() * channels});
  }
}

}  // namespace qconv::cpu
