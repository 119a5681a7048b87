#include "engine/ops/movement/relayout.h"

namespace qconv {

absl::StatusOr<Geometry> GeometryOf(const Relayout& /*layer*/,
                                    InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const Relayout& /*layer*/, const Geometry& /*geometry*/) {
  return 0;
}

}  // namespace qconv
