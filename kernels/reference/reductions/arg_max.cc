#include <cmath>
#include <cstdint>
#include <span>

#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"
#include "kernels/reference/elements.h"
#include "kernels/reference/reductions.h"

namespace qconv::reference {
namespace {

bool Replaces(const ArgMax& layer, float later, float best) {
  if (std::isnan(best)) return layer.skips_nan && !std::isnan(later);
  if (later == best) return layer.last;
  return layer.smallest ? later < best : later > best;
}

}  // namespace

void RunLayer(const ArgMax& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const ArgMax::Lines lines = layer.LinesOf(geometry.input);
  for (int64_t line = 0; line < lines.outer * lines.inner; ++line) {
    const auto at = [&](int64_t index) {
      const int64_t row = line / lines.inner * lines.length + index;
      return LoadNumber(layer.type, inputs[0],
                        row * lines.inner + line % lines.inner);
    };
    int64_t best = 0;
    for (int64_t index = 1; index < lines.length; ++index) {
      if (Replaces(layer, at(index), at(best))) best = index;
    }
    if (layer.index_type == DataType::kInt64) {
      Store(best, output, line);
    } else {
      Store(static_cast<int32_t>(best), output, line);
    }
  }
}

}  // namespace qconv::reference
