// RandomFloatConv, of random_layers.h.

#include <cmath>
#include <cstdint>
#include <random>

#include "absl/strings/str_cat.h"
#include "engine/ops/conv/conv.h"
#include "engine/tensor/compare.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/case_generator.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

class FloatConvGenerator : CaseGenerator {
 public:
  FloatConvGenerator(std::mt19937& rng, const ConvDraw& draw)
      : CaseGenerator(rng, draw) {}

  RandomCase Draw() && {
    DrawShape();
    ConvSpec conv;
    conv.window = window_;
    conv.groups = groups_;
    conv.flip_kernel = OneIn(4);
    const DataType type = draw_.input_type.value_or(PickFloat());
    conv.output.data_type =
        draw_.output_type.value_or(OneIn(4) ? PickFloat() : type);
    conv.activation =
        Pick({Activation::kNone, Activation::kRelu, Activation::kRelu6,
              Activation::kHardSwish,
              HasSafeNorm() ? Activation::kSigmoid : Activation::kNone});

    input_.info = InputInfo(type, draw_.layout.value_or(PickLayout()));
    Fill(input_, 2);
    // Sums of about 3 reach every piece of every activation.
    conv.weights.emplace().info = WeightsInfo(type);
    Fill(*conv.weights,
         std::exp2(std::round(std::log2(4 / std::sqrt(depth())))));
    if (!OneIn(5)) {
      conv.bias.emplace().info = BiasInfo(type);
      Fill(*conv.bias, 2);
    }
    return Finish(conv,
                  absl::StrCat("weights ", Describe(conv.weights), "; bias ",
                               Describe(conv.bias), "; ", DescribeShape(),
                               "; output ", Text(conv.output.data_type),
                               "; activation ", Text(conv.activation),
                               conv.flip_kernel ? "; flipped" : ""),
                  ToleranceOf(conv.output.data_type));
  }

 private:
  // With few channels every output may happen to be near zero, where a relative
  // error means nothing.
  bool HasSafeNorm() const { return channels_ >= 24; }

  // Up to `bound`, a power of two. Without a safe norm the values have so few
  // bits that their sums are exact in any order.
  void Fill(TensorView& tensor, double bound) {
    FillFloats(tensor, [&](int64_t /*index*/) {
      return static_cast<float>(
          bound * (HasSafeNorm() ? Fraction() : Between(-32, 32) / 32.0));
    });
  }
};

}  // namespace

RandomCase RandomFloatConv(std::mt19937& rng, const ConvDraw& draw) {
  return FloatConvGenerator(rng, draw).Draw();
}

}  // namespace qconv::testing
