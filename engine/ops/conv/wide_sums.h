// Keeps the sums of an integer convolution from wrapping. docs/arithmetic.md
// defines the result for a sum that leaves int32.

#ifndef QCONV_ENGINE_OPS_CONV_WIDE_SUMS_H_
#define QCONV_ENGINE_OPS_CONV_WIDE_SUMS_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

// `checked` holds the Int8Conv of `spec`. If some input would make one of its
// sums wrap, and `spec` does not ask for that, the convolution becomes a
// preparation that writes plain dot products, and the layer a WideSums.
absl::Status WidenSums(const ConvSpec& spec, const TensorInfo& input,
                       CheckedLayer& checked, ModelBudget& budget);

// One convolution that gives the bytes of `dots` followed by `sums` for every
// input, if such a one is found. A channel with a huge bias has a tiny factor,
// so its 8-bit output is nearly always constant or takes one step, which a
// smaller bias and a larger factor reproduce.
std::optional<Int8Conv> NarrowSums(const Int8Conv& dots, const WideSums& sums);

// Does the same to channels whose bias fits int32, but is large. Training
// leaves such channels, and one would keep a whole layer in fixed point off the
// fastest kernels.
void ShrinkDeadBiases(Int8Conv& conv);

absl::StatusOr<Geometry> GeometryOf(const WideSums& layer, InputShapes inputs);
int64_t WorkOf(const WideSums& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_CONV_WIDE_SUMS_H_
