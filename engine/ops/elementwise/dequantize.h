// The operator `dequantize`.

#ifndef QCONV_ENGINE_OPS_ELEMENTWISE_DEQUANTIZE_H_
#define QCONV_ENGINE_OPS_ELEMENTWISE_DEQUANTIZE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

struct DequantizeSpec {
  static constexpr std::string_view kName = "dequantize";

  DataType data_type = DataType::kUnspecified;
  Quantization quantization;
};

absl::StatusOr<CheckedLayer> Check(const DequantizeSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Dequantize& layer,
                                    InputShapes inputs);
int64_t WorkOf(const Dequantize& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_ELEMENTWISE_DEQUANTIZE_H_
