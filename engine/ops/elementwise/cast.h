// The operator `cast`.

#ifndef QCONV_ENGINE_OPS_ELEMENTWISE_CAST_H_
#define QCONV_ENGINE_OPS_ELEMENTWISE_CAST_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"

namespace qconv {

struct CastSpec {
  static constexpr std::string_view kName = "cast";

  DataType data_type = DataType::kUnspecified;
};

absl::StatusOr<CheckedLayer> Check(const CastSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Cast& layer, InputShapes inputs);
int64_t WorkOf(const Cast& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_ELEMENTWISE_CAST_H_
