// The operator `quantize`.

#ifndef QCONV_ENGINE_OPS_ELEMENTWISE_QUANTIZE_H_
#define QCONV_ENGINE_OPS_ELEMENTWISE_QUANTIZE_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

struct QuantizeSpec {
  static constexpr std::string_view kName = "quantize";

  OutputSpec output;
  std::vector<float> inverse_scales;
  bool ties_away = false;
};

absl::StatusOr<CheckedLayer> Check(const QuantizeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Quantize& layer, InputShapes inputs);
int64_t WorkOf(const Quantize& layer, const Geometry& geometry);

// A scale and a zero point take so many bytes.
inline constexpr int64_t kQuantizationBytes = 8;

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_ELEMENTWISE_QUANTIZE_H_
