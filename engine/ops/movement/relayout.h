// The sizes of a Relayout. No client writes one: GraphLowering adds them.

#ifndef QCONV_ENGINE_OPS_MOVEMENT_RELAYOUT_H_
#define QCONV_ENGINE_OPS_MOVEMENT_RELAYOUT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/ops/sizes.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

absl::StatusOr<Geometry> GeometryOf(const Relayout& layer, InputShapes inputs);
int64_t WorkOf(const Relayout& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_MOVEMENT_RELAYOUT_H_
