#include "engine/ops/elementwise/cast.h"

#include <utility>

#include "engine/tensor/errors.h"

namespace qconv {

absl::StatusOr<CheckedLayer> Check(const CastSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  for (const auto& [field, type] :
       {std::pair("input.data_type", input.data_type),
        std::pair("cast.data_type", spec.data_type)}) {
    if (IsFloat(type) || type == DataType::kInt32 || type == DataType::kInt64)
      continue;
    return WrongField(field, Text(type),
                      "FLOAT16, FLOAT32, INT32 or INT64 for cast");
  }
  return CheckedLayer{.layer = Cast{input.data_type, spec.data_type},
                      .output_type = spec.data_type};
}

absl::StatusOr<Geometry> GeometryOf(const Cast& /*layer*/, InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const Cast& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
