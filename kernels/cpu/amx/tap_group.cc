#include "kernels/cpu/amx/tap_group.h"

#include <algorithm>
#include <cstdint>

#include "base/integers.h"
#include "kernels/cpu/amx/matrix_job.h"

namespace qconv::cpu {

bool SuitsMatrices(const ConvShape& shape) {
  // Shallower layers are faster in vectors, which need no trip through memory.
  constexpr int64_t kMinDepth = 48;
  // A window is copied whole, with its padding and the gaps between its taps.
  constexpr int64_t kMaxSpan = 16;
  constexpr int64_t kMaxWindowBytes = 128 << 10;
  const int64_t height = shape.y.span();
  const int64_t width = shape.x.span();
  return shape.groups == 1 && !shape.one_channel_per_group() &&
         shape.depth() >= kMinDepth && std::max(height, width) <= kMaxSpan &&
         height * width * shape.group_inputs <= kMaxWindowBytes;
}

TapGroup TapGroup::For(const ConvShape& shape) {
  const int64_t channels = shape.group_inputs;
  TapGroup tap_group;
  if (shape.x.dilation == 1 &&
      CeilDiv(shape.x.taps * channels, kLineBytes) <
          shape.x.taps * CeilDiv(channels, kLineBytes)) {
    tap_group.columns = shape.x.taps;
  }
  const int64_t row_bytes = tap_group.columns * channels;
  tap_group.rows = static_cast<int>(
      std::clamp<int64_t>(kLineBytes / row_bytes, 1, shape.y.taps));
  // Then an output's second tap group is the first of an output below it, and
  // needs no copy of its own.
  if (tap_group.rows < shape.y.taps && tap_group.rows > shape.y.stride) {
    tap_group.rows -= tap_group.rows % shape.y.stride;
  }
  tap_group.bytes = RoundUp(tap_group.rows * row_bytes, kLineBytes);
  return tap_group;
}

}  // namespace qconv::cpu
