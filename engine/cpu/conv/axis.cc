#include "engine/cpu/conv/axis.h"

#include <algorithm>
#include <cstdint>

#include "base/integers.h"

namespace qconv::cpu {

TapRuns Axis::Runs() const {
  // How many taps of `output` lie before input `edge`.
  const auto taps_before = [&](int64_t edge, int64_t output) {
    const int64_t distance = std::max<int64_t>(edge - InputOf(output, 0), 0);
    return static_cast<int>(
        std::min<int64_t>(CeilDiv(distance, window.dilation), window.taps));
  };
  // The first output that has fewer than `taps` of them.
  const auto next_change = [&](int64_t edge, int taps) {
    if (taps == 0) return outputs;
    return std::min(CeilDiv(edge - InputOf(0, taps - 1), window.stride),
                    outputs);
  };
  TapRuns runs;
  for (int64_t output = 0; output < outputs; output = runs.back().outputs.end) {
    const TapRange taps = {taps_before(0, output), taps_before(inputs, output)};
    const int64_t end =
        std::min(next_change(0, taps.first), next_change(inputs, taps.end));
    runs.push_back({{output, end}, taps});
  }
  return runs;
}

Patch Patch::InPlace(const Axis& axis, Interval outputs) {
  return {.size = axis.inputs,
          .first_output = outputs.first,
          .origin = -axis.pad,
          .output_step = axis.window.stride,
          .tap_step = axis.window.dilation};
}

Patch Patch::Staged(const Axis& axis, Interval outputs, bool adjacent_taps) {
  const WindowAxis& window = axis.window;
  const int64_t spanned = (outputs.size() - 1) * window.stride + window.span();
  const int64_t listed = outputs.size() * window.taps;
  const bool tap_by_tap =
      listed < spanned || (adjacent_taps && window.dilation > 1);
  const int64_t output_step = tap_by_tap ? window.taps : window.stride;
  return {.tap_by_tap = tap_by_tap,
          .size = tap_by_tap ? listed : spanned,
          .first_output = outputs.first,
          .origin = -outputs.first * output_step,
          .output_step = output_step,
          .tap_step = tap_by_tap ? 1 : window.dilation};
}

}  // namespace qconv::cpu
