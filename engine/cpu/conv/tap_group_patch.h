// A task's source, copied so that a matrix unit can load it: padded, unsigned,
// and with the tap groups of neighbouring outputs evenly spaced.
//
// With a stride, taps read different subsets of the input, and each subset
// gets a plane: [y phase][x phase][row][column][tap group]. Output (row,
// column) has position row * pitch() + column, and each of its tap groups lies
// a fixed distance from there. So a strip may run on into the next row, across
// the few positions that belong to no output.

#ifndef QCONV_ENGINE_CPU_CONV_TAP_GROUP_PATCH_H_
#define QCONV_ENGINE_CPU_CONV_TAP_GROUP_PATCH_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/image_buffers.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/conv/packed_conv.h"

namespace qconv::cpu {

class TapGroupPatch {
 public:
  TapGroupPatch(const PackedConv& conv, const ConvTiling& tiling);

  int64_t pitch() const { return x_.size; }
  // MatrixJob::step_offsets.
  const std::vector<int64_t>& step_offsets() const { return step_offsets_; }

  // Returns position 0, before which there is room for a strip.
  const uint8_t* Stage(const ConvTask& task, InputPixels input,
                       AlignedBuffer& buffer) const;

 private:
  // The tap groups that start `offset` inputs after an output's first tap.
  struct Phase {
    int64_t offset = 0;
    // The positions that are read after the last output's.
    int64_t reach = 0;
  };

  struct Planes {
    Planes(const Axis& axis, int group_taps, int64_t outputs);

    const Axis& axis;
    absl::InlinedVector<Phase, 4> phases;
    // For each of an output's tap groups.
    absl::InlinedVector<int64_t, 8> phase_of_group;
    absl::InlinedVector<int64_t, 8> shift_of_group;
    // The positions in a plane.
    int64_t size = 0;
  };

  // Fills one row of taps in `count` tap groups, the first of which starts at
  // input `column`. `row` is empty in the padding.
  void StageRow(InputPixels row, int64_t column, int64_t count,
                uint8_t* tap_groups) const;

  const PackedConv& conv_;
  const Planes y_;
  const Planes x_;
  const int64_t plane_bytes_;
  std::vector<int64_t> step_offsets_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_CONV_TAP_GROUP_PATCH_H_
