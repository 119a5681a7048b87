// The operator `sign`, which becomes a Binarize, or a Unary for a float output.

#ifndef QCONV_ENGINE_OPS_ELEMENTWISE_SIGN_H_
#define QCONV_ENGINE_OPS_ELEMENTWISE_SIGN_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

struct SignSpec {
  static constexpr std::string_view kName = "sign";

  DataType data_type = DataType::kUnspecified;
  bool zero_is_positive = false;
};

absl::StatusOr<CheckedLayer> Check(const SignSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Binarize& layer, InputShapes inputs);
int64_t WorkOf(const Binarize& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_ELEMENTWISE_SIGN_H_
