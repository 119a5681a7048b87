// A `conv` or a `fully_connected` with `dynamic_quantization`.

#ifndef QCONV_ENGINE_OPS_CONV_DYNAMIC_H_
#define QCONV_ENGINE_OPS_CONV_DYNAMIC_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/dynamic.h"
#include "kernels/layers/types.h"

namespace qconv {

// With `per_pixel` each pixel has a scale of its own, which needs a window of
// one tap.
absl::StatusOr<CheckedLayer> CheckDynamicConv(const ConvSpec& spec,
                                              const TensorInfo& input,
                                              bool per_pixel,
                                              ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Extremes& layer, InputShapes inputs);
int64_t WorkOf(const Extremes& layer, const Geometry& geometry);

absl::StatusOr<Geometry> GeometryOf(const ChooseScale& layer,
                                    InputShapes inputs);
int64_t WorkOf(const ChooseScale& layer, const Geometry& geometry);

absl::StatusOr<Geometry> GeometryOf(const QuantizeByScale& layer,
                                    InputShapes inputs);
int64_t WorkOf(const QuantizeByScale& layer, const Geometry& geometry);

absl::StatusOr<Geometry> GeometryOf(const ScaleSums& layer, InputShapes inputs);
int64_t WorkOf(const ScaleSums& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_CONV_DYNAMIC_H_
