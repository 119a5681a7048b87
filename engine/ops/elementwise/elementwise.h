// The operator `elementwise`, which combines two tensors.

#ifndef QCONV_ENGINE_OPS_ELEMENTWISE_ELEMENTWISE_H_
#define QCONV_ENGINE_OPS_ELEMENTWISE_ELEMENTWISE_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"

namespace qconv {

struct ElementwiseSpec {
  static constexpr std::string_view kName = "elementwise";

  Operator op = Operator::kUnspecified;
  std::optional<TensorView> constant = std::nullopt;
  bool constant_first = false;
  Activation activation = Activation::kNone;
  OutputSpec output = {};
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const ElementwiseSpec& spec,
                                   LayerInputs inputs, ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Elementwise& layer,
                                    InputShapes inputs);
int64_t WorkOf(const Elementwise& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_ELEMENTWISE_ELEMENTWISE_H_
