#include "engine/ops/elementwise/activate.h"

#include <cmath>

#include "engine/tensor/errors.h"

namespace qconv {

absl::StatusOr<CheckedLayer> Check(const ActivateSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  const DataType type = input.data_type;
  if (!IsFloat(type)) {
    return WrongField(
        "input.data_type", Text(type),
        "FLOAT32 or FLOAT16 for activate; an 8-bit input takes a table");
  }
  Unary unary = {.input_type = type,
                 .output_type = type,
                 .function = spec.function,
                 .activation = spec.activation};
  unary.min = spec.min.value_or(unary.min);
  unary.max = spec.max.value_or(unary.max);
  if (std::isnan(unary.min) || std::isnan(unary.max)) {
    return WrongField(std::isnan(unary.min) ? "activate.min" : "activate.max",
                      "NaN", "a number");
  }
  if (unary.min > unary.max) {
    return WrongField("activate.min", Text(unary.min), "at most max, ",
                      Text(unary.max));
  }
  return CheckedLayer{.layer = unary, .output_type = type};
}

absl::StatusOr<Geometry> GeometryOf(const Unary& /*layer*/,
                                    InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const Unary& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
