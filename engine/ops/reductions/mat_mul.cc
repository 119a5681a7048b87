#include "engine/ops/reductions/mat_mul.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/conv/output_stage.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/reductions/input_check.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

constexpr std::string_view kName = MatMulSpec::kName;

absl::Status CheckOperands(LayerInputs inputs) {
  if (inputs.size() != 2) {
    return WrongField("the number of inputs", inputs.size(), "2 for mat_mul");
  }
  for (const int i : {0, 1}) {
    const std::string field = absl::StrCat("inputs[", i, "]");
    QCONV_RETURN_IF_ERROR(
        CheckBytesOrFloat32(inputs[i]->data_type, field, kName));
    QCONV_RETURN_IF_ERROR(CheckPerTensor(inputs[i]->quantization, field));
    QCONV_RETURN_IF_ERROR(CheckFixedAndInOrder(*inputs[i], field, kName));
  }
  const TensorInfo& a = *inputs[0];
  const TensorInfo& b = *inputs[1];
  if (Is8Bit(a.data_type) != Is8Bit(b.data_type)) {
    return WrongField("inputs[1].data_type", Text(b.data_type),
                      Is8Bit(a.data_type) ? "INT8 or UINT8" : "FLOAT32",
                      ", as in inputs[0]");
  }
  if (a.shape.size() < 3) {
    return WrongField("inputs[0].shape", Text(a.shape),
                      "a matrix after the batch for mat_mul");
  }
  if (b.shape.size() != a.shape.size() || b.shape.end()[-2] != a.shape.back() ||
      !std::equal(a.shape.begin() + 1, a.shape.end() - 2,
                  b.shape.begin() + 1)) {
    return WrongField("inputs[1].shape", Text(b.shape),
                      "as many matrices as in ", Text(a.shape), ", of ",
                      a.shape.back(), " rows");
  }
  return absl::OkStatus();
}

absl::StatusOr<Requantization> CheckOutputStage(const MatMulSpec& spec,
                                                const TensorInfo& a,
                                                const TensorInfo& b,
                                                ModelBudget& budget) {
  const DataType type = TypeOr(spec.output.data_type, a.data_type);
  QCONV_RETURN_IF_ERROR(CheckBytesOrFloat32(type, "mat_mul.output", kName));
  if (Is8Bit(type) && !Is8Bit(a.data_type)) {
    return WrongField("mat_mul.output.data_type", Text(type),
                      "FLOAT32 for float inputs");
  }
  if (spec.rounding > Rounding::kGemmlowp) {
    return WrongField("mat_mul.rounding", Text(spec.rounding),
                      "ONNXRUNTIME or GEMMLOWP");
  }
  ConvSpec conv;
  conv.output = spec.output;
  conv.rounding = spec.rounding;
  // Unlike a convolution's, LiteRT rounds this product to a float.
  const double product = a.quantization.scale() * b.quantization.scale();
  if (const double factor = product / spec.output.quantization.scale();
      spec.rounding == Rounding::kGemmlowp && std::isfinite(factor) &&
      factor >= 0) {
    const FixedPoint fixed = ToFixedPoint(factor);
    conv.multipliers = {fixed.multiplier};
    conv.shifts = {fixed.shift};
  }
  absl::StatusOr<Requantization> stage =
      CheckRequantization(conv, a, b.quantization, /*channels=*/1, budget);
  if (!stage.ok()) return ForNode(kName, stage.status());
  return stage;
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const MatMulSpec& spec, LayerInputs inputs,
                                   ModelBudget& budget) {
  QCONV_RETURN_IF_ERROR(CheckOperands(inputs));
  const TensorInfo& a = *inputs[0];
  const TensorInfo& b = *inputs[1];
  MatMul layer = {
      .count = Product(std::span(a.shape).subspan(1, a.shape.size() - 3)),
      .rows = a.shape.end()[-2],
      .depth = a.shape.back(),
      .columns = b.shape.back(),
      .input_types = {a.data_type, b.data_type},
      .zero_points = {a.quantization.zero_point(),
                      b.quantization.zero_point()}};
  QCONV_ASSIGN_OR_RETURN(layer.requantization,
                         CheckOutputStage(spec, a, b, budget));
  const DataType type = layer.requantization.output_type;
  std::vector<int64_t> shape = a.shape;
  shape.back() = layer.columns;
  return CheckedLayer{
      .layer = std::move(layer),
      .output_type = type,
      .output_quantization = StatedQuantization(spec.output, type),
      .output_shape = std::move(shape),
      .output_layout = a.layout};
}

absl::StatusOr<Geometry> GeometryOf(const MatMul& layer, InputShapes inputs) {
  Geometry geometry = SameSize(inputs);
  geometry.output.channels = layer.columns;
  return geometry;
}

int64_t WorkOf(const MatMul& layer, const Geometry& /*geometry*/) {
  // Kernels compute whole tiles.
  constexpr int64_t kTileRows = 8;
  return SaturatingProduct({layer.count, RoundUp(layer.rows, kTileRows),
                            layer.depth,
                            RoundUp(layer.columns, kVectorChannels)});
}

}  // namespace qconv
