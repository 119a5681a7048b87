// The operator `mat_mul`.

#ifndef QCONV_ENGINE_OPS_REDUCTIONS_MAT_MUL_H_
#define QCONV_ENGINE_OPS_REDUCTIONS_MAT_MUL_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {

struct MatMulSpec {
  static constexpr std::string_view kName = "mat_mul";

  OutputSpec output = {};
  Rounding rounding = Rounding::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const MatMulSpec& spec, LayerInputs inputs,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const MatMul& layer, InputShapes inputs);
int64_t WorkOf(const MatMul& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REDUCTIONS_MAT_MUL_H_
