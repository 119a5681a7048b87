#include "engine/ops/elementwise/sign.h"

#include "engine/ops/output_spec.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/elementwise.h"

namespace qconv {

absl::StatusOr<CheckedLayer> Check(const SignSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  if (!IsFloat(input.data_type) && !Is8Bit(input.data_type)) {
    return WrongField("input.data_type", Text(input.data_type),
                      "a float or 8-bit type for sign");
  }
  // No scale changes a sign.
  if (input.quantization.zero_points.size() > 1) {
    return WrongField("input.quantization.zero_points",
                      Text(input.quantization.zero_points),
                      "one value for sign");
  }
  const int zero_point = input.quantization.zero_point();
  const DataType type = TypeOr(spec.data_type, DataType::kBit);
  if (type == DataType::kBit) {
    return CheckedLayer{
        .layer = Binarize{input.data_type, zero_point, spec.zero_is_positive},
        .output_type = type};
  }
  if (!IsFloat(type)) {
    return WrongField("sign.data_type", Text(type), "BIT, FLOAT32 or FLOAT16");
  }
  // With its bounds stated, it is not mistaken for a bare activation.
  return CheckedLayer{
      .layer = Unary{.input_type = input.data_type,
                     .output_type = type,
                     .takes_sign = true,
                     .zero_point = zero_point,
                     .sign_of_zero = spec.zero_is_positive ? 1.F : 0.F,
                     .min = -1,
                     .max = 1},
      .output_type = type};
}

absl::StatusOr<Geometry> GeometryOf(const Binarize& /*layer*/,
                                    InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const Binarize& /*layer*/, const Geometry& /*geometry*/) {
  return 0;
}

}  // namespace qconv
