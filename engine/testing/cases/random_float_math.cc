#include "engine/testing/cases/random_float_math.h"

#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/ops/operators.h"
#include "engine/tensor/compare.h"
#include "engine/tensor/errors.h"
#include "engine/testing/cases/case_generator.h"
#include "kernels/reference/elements.h"

namespace qconv::testing {
namespace {

class FloatMathGenerator : public CaseGenerator {
 public:
  FloatMathGenerator(std::mt19937& rng, const ConvDraw& draw)
      : CaseGenerator(rng, draw) {}

  RandomCase DrawFloatPair() && {
    DrawInput(PickFloat());
    std::vector<int64_t> shape = input_.info.shape;
    if (OneIn(2)) shape[Between(1, 2)] = 1;
    TensorView other = DrawTensor(input_.info.data_type, shape);
    AddSpecialFloats(other, 4);
    const ElementwiseSpec layer = {
        .op = Pick({Operator::kDivide, Operator::kMinimum, Operator::kMaximum}),
        .activation = Pick({Activation::kNone, Activation::kRelu6})};
    return FinishFixed(layer, std::string(Text(layer.op)), other);
  }

  RandomCase DrawFloatFunction() && {
    DrawInput(PickFloat());
    const int number = Between(1, 7);
    const ActivateSpec layer = {.function = static_cast<FloatFunction>(number)};
    const bool exact = layer.function <= FloatFunction::kFloor ||
                       layer.function >= FloatFunction::kLogistic;
    // A tolerance by norm sees only the largest results.
    if (!exact && !OneIn(4)) {
      const float middle = Pick({0.F, 0.F, 2.F, -80.F, 87.5F});
      const float reach = Pick({1e-4F, 0.3F, 1.F});
      FillFloats(input_, [&](int64_t) { return middle + Fraction() * reach; });
    }
    return Finish(layer, absl::StrCat("function ", number),
                  exact ? 0 : ToleranceOf(input_.info.data_type));
  }

  RandomCase DrawCast() && {
    const auto type = [&] {
      return Pick({DataType::kFloat16, DataType::kFloat32, DataType::kInt32,
                   DataType::kInt64});
    };
    DrawInput(type());
    if (input_.info.data_type == DataType::kInt64) {
      std::vector<uint8_t>& data = Allocate(input_);
      for (int64_t i = 0; i < std::ssize(data) / 8; ++i) {
        reference::Store(int64_t{Between(-999, 999)} << Between(0, 30),
                         data.data(), i);
      }
    }
    const CastSpec layer = {type()};
    return Finish(layer, absl::StrCat("cast to ", Text(layer.data_type)));
  }

 private:
  void DrawInput(DataType type) {
    input_ = DrawTensor(type, {Between(1, 3), Between(1, 5), Between(1, 40)});
    AddSpecialFloats(input_, 4);
  }
};

}  // namespace

RandomCase RandomFloatPair(std::mt19937& rng, const ConvDraw& draw) {
  return FloatMathGenerator(rng, draw).DrawFloatPair();
}

RandomCase RandomFloatFunction(std::mt19937& rng, const ConvDraw& draw) {
  return FloatMathGenerator(rng, draw).DrawFloatFunction();
}

RandomCase RandomCast(std::mt19937& rng, const ConvDraw& draw) {
  return FloatMathGenerator(rng, draw).DrawCast();
}

}  // namespace qconv::testing
