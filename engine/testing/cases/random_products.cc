#include "engine/testing/cases/random_products.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/ops/operators.h"
#include "engine/tensor/errors.h"
#include "engine/testing/cases/case_generator.h"

namespace qconv::testing {
namespace {

class ProductGenerator : public CaseGenerator {
 public:
  ProductGenerator(std::mt19937& rng, const ConvDraw& draw)
      : CaseGenerator(rng, draw) {}

  RandomCase DrawDynamicConv() && {
    DrawShape();
    DrawRangedInput(
        InputInfo(DataType::kFloat32, draw_.layout.value_or(PickLayout())));
    ConvSpec layer;
    layer.window = window_;
    layer.groups = groups_;
    layer.flip_kernel = OneIn(4);
    return FinishDynamic(layer, WeightsInfo(Pick8Bit()), DescribeShape());
  }

  RandomCase DrawDynamicFullyConnected() && {
    TensorInfo info;
    info.shape = {Between(1, 3), Rows(), Length()};
    DrawRangedInput(info);
    channels_ = Between(1, 40);
    info.data_type = Pick8Bit();
    info.shape = {channels_, info.shape.back()};
    return FinishDynamic(FullyConnectedSpec{}, info, "fully_connected");
  }

  RandomCase DrawMatMul() && {
    std::vector<int64_t> shape(Between(1, 3));
    for (int64_t& size : shape) size = Between(1, 3);
    const int depth = Length();
    std::vector<int64_t> other_shape = shape;
    shape.insert(shape.end(), {Rows(), depth});
    other_shape.insert(other_shape.end(), {depth, Between(1, 40)});
    input_ = DrawTensor(PickOperandType(), shape);
    const bool bytes = Is8Bit(input_.info.data_type);
    TensorView other =
        DrawTensor(bytes ? Pick8Bit() : DataType::kFloat32, other_shape);
    if (OneIn(4)) AddSpecialFloats(other, 100);
    MatMulSpec layer;
    layer.output.data_type = bytes ? PickOperandType() : DataType::kFloat32;
    if (Is8Bit(layer.output.data_type)) {
      DrawOutputRange(0.1 * std::sqrt(depth), layer.output);
      layer.rounding = Pick({Rounding::kOnnxRuntime, Rounding::kGemmlowp});
    }
    return FinishFixed(layer,
                       absl::StrCat("mat_mul to ", Text(layer.output.data_type),
                                    " as ", Text(layer.rounding)),
                       other);
  }

  RandomCase DrawLayerNorm() && {
    const int channels = Length();
    const Layout layout = PickLayout();
    std::vector<int64_t> shape =
        ShapeOf({Between(1, 2), {Rows(), Between(1, 3), channels}}, layout);
    if (OneIn(3)) shape = {Between(1, 3), Rows(), channels};
    input_ = DrawTensor(PickOperandType(), shape, layout);
    if (OneIn(4)) AddSpecialFloats(input_, 100);
    LayerNormSpec layer = {.epsilon = Pick({0.F, 1e-6F, 0.5F})};
    for (std::vector<float>* values : {&layer.scales, &layer.offsets}) {
      values->resize(Pick({0, 1, channels, channels}));
      for (float& value : *values) value = Fraction() * 2;
    }
    layer.output.data_type = PickOperandType();
    if (Is8Bit(layer.output.data_type)) DrawOutputRange(0.03, layer.output);
    return Finish(layer,
                  absl::StrCat("layer_norm to ", Text(layer.output.data_type)));
  }

 private:
  int Rows() { return draw_.height.value_or(Between(1, OneIn(4) ? 40 : 7)); }
  int Length() {
    return draw_.group_inputs.value_or(Between(1, OneIn(6) ? 300 : 40));
  }
  DataType PickOperandType() {
    return OneIn(3) ? DataType::kFloat32 : Pick8Bit();
  }

  // Ranges of one sign, empty ones and extreme ones are among them.
  void DrawRangedInput(const TensorInfo& info) {
    input_.info = info;
    input_.info.data_type = DataType::kFloat32;
    const float size = Pick({1.F, 1.F, 1.F, 300.F, 0.F, 1e-37F, 1e38F});
    const float middle = Pick({0.F, 0.F, 0.3F, 2.F, -2.F});
    FillFloats(input_, [&](int64_t) {
      return (middle + (ties_ ? static_cast<float>(Between(-255, 255)) / 256
                              : Fraction())) *
             size;
    });
    if (OneIn(6)) AddSpecialFloats(input_, 50);
  }

  template <typename Spec>
  RandomCase FinishDynamic(Spec layer, const TensorInfo& weights,
                           const std::string& description) {
    layer.weights =
        DrawTensor(weights.data_type, weights.shape, weights.layout);
    Quantization& quantization = layer.weights->info.quantization;
    for (int more = OneIn(2) ? channels_ - 1 : 0; more > 0; --more) {
      quantization.scales.push_back(ScaleNear(0.01));
      quantization.zero_points.push_back(PickZeroPoint(weights.data_type));
    }
    if (!OneIn(3)) layer.bias = DrawTensor(DataType::kFloat32, {channels_});
    layer.activation = Pick({Activation::kNone, Activation::kRelu,
                             Activation::kRelu6, Activation::kHardSwish});
    const int rule = Between(1, 4);
    layer.dynamic_quantization = static_cast<DynamicQuantization>(rule);
    return Finish(layer,
                  absl::StrCat(description, "; dynamic_quantization ", rule));
  }
};

}  // namespace

RandomCase RandomDynamicConv(std::mt19937& rng, const ConvDraw& draw) {
  return ProductGenerator(rng, draw).DrawDynamicConv();
}

RandomCase RandomDynamicFullyConnected(std::mt19937& rng,
                                       const ConvDraw& draw) {
  return ProductGenerator(rng, draw).DrawDynamicFullyConnected();
}

RandomCase RandomMatMul(std::mt19937& rng, const ConvDraw& draw) {
  return ProductGenerator(rng, draw).DrawMatMul();
}

RandomCase RandomLayerNorm(std::mt19937& rng, const ConvDraw& draw) {
  return ProductGenerator(rng, draw).DrawLayerNorm();
}

}  // namespace qconv::testing
