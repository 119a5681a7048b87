#include "engine/testing/cases/random_elementwise.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/graph/spec.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/ops/elementwise/activate.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/elementwise/elementwise.h"
#include "engine/ops/elementwise/quantize.h"
#include "engine/ops/elementwise/requantize.h"
#include "engine/ops/elementwise/sign.h"
#include "engine/ops/elementwise/table.h"
#include "engine/tensor/compare.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/case_generator.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

class ElementwiseGenerator : CaseGenerator {
 public:
  ElementwiseGenerator(std::mt19937& rng, const ConvDraw& draw)
      : CaseGenerator(rng, draw) {}

  RandomCase DrawPair() && {
    const TensorInfo whole = DrawInfo(OneIn(3) ? PickFloat() : Pick8Bit());
    input_ = Operand(OneIn(3) ? Narrowed(whole) : whole);
    TensorView other = Operand(OneIn(2) ? Narrowed(whole) : whole);
    if (!OneIn(3)) return FinishPair(PairOptions(other.info), other);

    std::vector<int64_t>& shape = other.info.shape;
    shape[0] = 1;
    if (other.info.layout != Layout::kNc4hw4 || OneIn(2)) {
      other.info.layout = Layout::kUnspecified;
      while (!shape.empty() && shape[0] == 1 && !OneIn(4))
        shape.erase(shape.begin());
    }
    // Flat, as a constant's shape is not an image's.
    TensorInfo flat = other.info;
    if (flat.layout == Layout::kUnspecified) {
      flat.shape = {1};
      for (const int64_t size : shape) flat.shape[0] *= size;
    }
    other.data = Operand(flat).data;
    ElementwiseSpec layer = PairOptions(other.info);
    layer.constant = other;
    layer.constant_first = OneIn(2);
    RandomCase test = Finish(layer, Description(layer, other));
    FixBroadcastSides(test.spec.inputs[0], test.inputs[0].info);
    return test;
  }

  RandomCase DrawEveryPair(Arithmetic arithmetic, Operator op) && {
    const TensorInfo info = {.name = "",
                             .data_type = Pick8Bit(),
                             .shape = {1, 256, 256},
                             .quantization = {}};
    input_ = Operand(info);
    TensorView other = Operand(info);
    std::vector<uint8_t>& left = Allocate(input_);
    std::vector<uint8_t>& right = Allocate(other);
    for (size_t i = 0; i < left.size(); ++i) {
      left[i] = static_cast<uint8_t>(i >> 8);
      right[i] = static_cast<uint8_t>(i);
    }
    ElementwiseSpec layer = PairOptions(other.info, op);
    layer.arithmetic = arithmetic;
    return FinishPair(layer, other);
  }

  RandomCase DrawLookup() && {
    input_ = Operand(DrawInfo(Pick8Bit()));
    if (OneIn(2)) return Finish(RandomTable(), "table");
    RequantizeSpec layer = {.arithmetic = PickArithmetic()};
    layer.output.data_type = Pick8Bit();
    DrawOutputRange(input_.info.quantization.scale() * Pick({0.3, 1., 3.}),
                    layer.output);
    return Finish(layer,
                  absl::StrCat("requantize as ", Text(layer.arithmetic)));
  }

  RandomCase DrawUnary() && {
    input_ = Operand(DrawInfo(OneIn(5) ? Pick8Bit() : PickFloat()));
    const DataType type = input_.info.data_type;
    if (Is8Bit(type) || OneIn(4)) {
      const bool bits = input_.info.layout != Layout::kNc4hw4 && OneIn(3);
      const SignSpec sign = {bits ? DataType::kBit : PickFloat(), OneIn(2)};
      return Finish(sign, absl::StrCat("sign as ", Text(sign.data_type)));
    }
    ActivateSpec layer = {
        Pick({Activation::kNone, Activation::kRelu, Activation::kRelu6,
              Activation::kHardSwish, Activation::kSigmoid})};
    if (OneIn(3)) layer.min = Pick({-1.5F, -0x1p-140F, 0.F, 0.1F});
    if (OneIn(3)) layer.max = Pick({0.1F, 0.7F, 5.F});
    const bool exact = layer.activation != Activation::kSigmoid;
    if (!exact) FillFloats(input_, [&](int64_t) { return Fraction() * 8; });
    return Finish(layer, absl::StrCat("activate ", Text(layer.activation)),
                  exact ? 0 : ToleranceOf(type));
  }

  RandomCase DrawBatchNorm() && {
    draw_.layout = draw_.layout.value_or(Layout::kNhwc);
    input_ = Operand(DrawInfo(Pick8Bit()));
    const double scale = input_.info.quantization.scale();
    std::vector<LayerSpec> layers = {ByChannel(Operator::kMultiply, 2),
                                     ByChannel(Operator::kAdd, 64 * scale)};
    if (OneIn(2)) {
      ActivateSpec clamp = {Pick({Activation::kNone, Activation::kRelu,
                                  Activation::kRelu6, Activation::kHardSwish})};
      if (OneIn(3)) clamp.min = Pick({-1.5F, 0.1F, 7.F});
      if (OneIn(3)) clamp.max = clamp.min.value_or(-0.5F) + Pick({0.F, 1.F});
      layers.emplace_back(clamp);
    }
    QuantizeSpec quantize = {.ties_away = OneIn(16)};
    quantize.output.data_type = Pick8Bit();
    DrawOutputRange(scale * Pick({0.01, 1., 2.}), quantize.output);
    layers.emplace_back(quantize);

    RandomCase test = Finish(DequantizeSpec{DataType::kFloat32, {}},
                             absl::StrCat("batch norm of ", layers.size()));
    for (LayerSpec& layer : layers) {
      test.spec.nodes.push_back(
          {.inputs = {test.spec.nodes.back().output},
           .output = absl::StrCat("step", test.spec.nodes.size()),
           .layer = std::move(layer)});
    }
    test.spec.outputs = {test.spec.nodes.back().output};
    return test;
  }

  RandomCase DrawFollower(RandomCase conv) && {
    const Model model = Model::Create(conv.spec, {}).value();
    input_.info = RunReference(model, conv.inputs).value()[0].info;
    input_.info.name.clear();
    NodeSpec node = {
        .name = "", .inputs = {"output"}, .output = "followed", .layer = {}};
    if (Is8Bit(input_.info.data_type) && OneIn(4)) {
      node.layer = RandomTable();
    } else {
      const TensorView other = Operand(input_.info);
      node.layer = PairOptions(other.info);
      node.inputs.insert(node.inputs.begin() + Between(0, 1), "other");
      TensorInfo& declared = conv.spec.inputs.emplace_back(other.info);
      declared.name = "other";
      declared.shape = model.output(0).shape;
      conv.inputs.push_back(other);
    }
    conv.spec.nodes.push_back(node);
    conv.spec.outputs = {node.output};
    RandomCase drawn = Finish(node.layer, "");
    std::ranges::move(drawn.storage, std::back_inserter(conv.storage));
    conv.description += "; with a follower";
    return conv;
  }

 private:
  Arithmetic PickArithmetic() {
    return Pick(
        {Arithmetic::kOnnxRuntime, Arithmetic::kLiteRt, Arithmetic::kXnnpack});
  }

  TensorInfo DrawInfo(DataType type) {
    const int64_t batch = draw_.batch.value_or(Between(1, 3));
    const ImageShape image = {draw_.height.value_or(Between(1, 7)),
                              draw_.width.value_or(Between(1, 7)),
                              draw_.group_inputs.value_or(Pick(
                                  {1, 3, 8 * Between(1, 9), Between(2, 140)}))};
    TensorInfo info;
    info.data_type = draw_.input_type.value_or(type);
    if (draw_.layout || draw_.height || !OneIn(4)) {
      info.layout = draw_.layout.value_or(PickLayout());
      info.shape = ShapeOf({batch, image}, info.layout);
    } else {
      info.shape = {batch, image.channels};
      if (OneIn(2)) info.shape.insert(info.shape.begin() + 1, image.width);
    }
    return info;
  }

  // With 1 for some of its axes.
  TensorInfo Narrowed(TensorInfo info) {
    for (size_t axis = 1; axis < info.shape.size(); ++axis) {
      if (OneIn(2)) info.shape[axis] = 1;
    }
    return info;
  }

  TensorView Operand(const TensorInfo& info) {
    TensorView tensor = {info, {}};
    const DataType type = info.data_type;
    if (IsFloat(type)) {
      FillFloats(tensor, [&](int64_t) {
        if (OneIn(8)) return SpecialFloat(type);
        return Fraction() * (OneIn(16) ? 0x1p-125F : 8.F);
      });
    } else {
      // The extremes are outside XNNPACK's bounds.
      tensor.info.quantization = {
          {ScaleNear(OneIn(10) ? Pick({1e-12, 1e-5, 20.})
                               : Pick({0.01, 0.03}))},
          {PickZeroPoint(type)},
          {}};
      FillBytes(tensor);
    }
    return tensor;
  }

  // With a float of up to `size` for each channel of `input_`.
  ElementwiseSpec ByChannel(Operator op, double size) {
    TensorView constant;
    constant.info.data_type = DataType::kFloat32;
    constant.info.shape = {DimensionsOf(input_.info).image.channels};
    const bool special = OneIn(12);
    FillFloats(constant, [&](int64_t) {
      if (special && OneIn(8)) return SpecialFloat(DataType::kFloat32);
      const float fraction =
          ties_ ? std::round(Fraction() * 8) / 8 : Fraction();
      return fraction * static_cast<float>(size);
    });
    ElementwiseSpec layer = {.op = op, .constant = constant};
    layer.constant_first = OneIn(2);
    if (OneIn(op == Operator::kAdd ? 2 : 12))
      layer.activation = Pick({Activation::kRelu, Activation::kRelu6});
    return layer;
  }

  TableSpec RandomTable() {
    TensorView entries;
    entries.info.data_type = Pick8Bit();
    entries.info.shape = {256};
    FillBytes(entries);
    TableSpec table = {.entries = entries.data};
    table.output.data_type = entries.info.data_type;
    DrawOutputRange(1, table.output);
    return table;
  }

  // For `input_` and `other`.
  ElementwiseSpec PairOptions(const TensorInfo& other,
                              Operator op = Operator::kUnspecified) {
    const DataType type = other.data_type;
    if (op == Operator::kUnspecified) {
      op = Pick({Operator::kAdd, Operator::kSubtract, Operator::kMultiply,
                 IsFloat(type) ? Operator::kPrelu : Operator::kAdd});
    }
    ElementwiseSpec layer = {.op = op, .arithmetic = PickArithmetic()};
    if (OneIn(4))
      layer.activation = Pick({Activation::kRelu, Activation::kRelu6});
    if (IsFloat(type)) return layer;
    const double a = input_.info.quantization.scale();
    const double b = other.quantization.scale();
    const double fitting = op == Operator::kMultiply ? a * b * 128 : a + b;
    layer.output.data_type = type;
    DrawOutputRange(OneIn(6) ? std::ldexp(fitting, Between(-17, 14)) : fitting,
                    layer.output);
    return layer;
  }

  // Leaves the other sides open.
  static void FixBroadcastSides(TensorInfo& declared, const TensorInfo& given) {
    for (size_t axis = 1; axis < given.shape.size(); ++axis) {
      if (given.shape[axis] == 1) declared.shape[axis] = 1;
    }
  }

  std::string Description(const ElementwiseSpec& layer,
                          const TensorView& other) const {
    return absl::StrCat("operator ", static_cast<int>(layer.op), " as ",
                        Text(layer.arithmetic), " with ",
                        layer.constant ? "the constant " : "", Describe(other),
                        "; scales ", Text(input_.info.quantization.scales),
                        Text(other.info.quantization.scales),
                        Text(layer.output.quantization.scales));
  }

  RandomCase FinishPair(const ElementwiseSpec& layer, const TensorView& other) {
    RandomCase test = Finish(layer, Description(layer, other));
    test.spec.inputs.push_back(
        OneIn(2) ? other.info : SingleLayerModel(other.info, {}).inputs[0]);
    test.spec.inputs[1].name = "other";
    test.spec.nodes[0].inputs.emplace_back("other");
    test.inputs.push_back(other);
    for (const int i : {0, 1})
      FixBroadcastSides(test.spec.inputs[i], test.inputs[i].info);
    return test;
  }
};

}  // namespace

RandomCase RandomElementwise(std::mt19937& rng, const ConvDraw& draw) {
  return ElementwiseGenerator(rng, draw).DrawPair();
}

RandomCase RandomLookup(std::mt19937& rng, const ConvDraw& draw) {
  return ElementwiseGenerator(rng, draw).DrawLookup();
}

RandomCase RandomUnary(std::mt19937& rng, const ConvDraw& draw) {
  return ElementwiseGenerator(rng, draw).DrawUnary();
}

RandomCase RandomBatchNorm(std::mt19937& rng, const ConvDraw& draw) {
  return ElementwiseGenerator(rng, draw).DrawBatchNorm();
}

RandomCase RandomEveryPair(std::mt19937& rng, Arithmetic arithmetic,
                           Operator op) {
  return ElementwiseGenerator(rng, {}).DrawEveryPair(arithmetic, op);
}

RandomCase WithRandomFollower(std::mt19937& rng, RandomCase conv) {
  return ElementwiseGenerator(rng, {}).DrawFollower(std::move(conv));
}

}  // namespace qconv::testing
