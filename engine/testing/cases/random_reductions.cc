#include "engine/testing/cases/random_reductions.h"

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/reductions/mean.h"
#include "engine/ops/reductions/pooling.h"
#include "engine/ops/reductions/softmax.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/case_generator.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

class ReductionGenerator : CaseGenerator {
 public:
  ReductionGenerator(std::mt19937& rng, const ConvDraw& draw)
      : CaseGenerator(rng, draw) {
    draw_.groups = 1;
    if (!draw_.group_inputs) {
      draw_.group_inputs = Pick({Between(1, 9), Between(1, 140), 16, 64});
    }
    DrawShape();
    const DataType type =
        draw_.input_type.value_or(OneIn(3) ? PickFloat() : Pick8Bit());
    input_.info = InputInfo(type, draw_.layout.value_or(PickLayout()));
    if (Is8Bit(type)) {
      input_.info.quantization.scales = {ScaleNear(Pick({0.01, 0.05, 0.3}))};
      input_.info.quantization.zero_points = {PickZeroPoint(type)};
    }
  }

  RandomCase MaxPool() && {
    FillInput(/*special=*/true);
    return FinishPooling(MaxPoolSpec{}, "max");
  }

  RandomCase AveragePool() && {
    FillInput();
    const AveragePoolSpec pool = {.count_padding = OneIn(2),
                                  .output = DrawOutput(),
                                  .arithmetic = arithmetic_};
    return FinishPooling(
        pool, absl::StrCat(Text(arithmetic_),
                           pool.count_padding ? " padded" : "", " average"));
  }

  RandomCase Mean() && {
    DrawRank();
    FillInput();
    MeanSpec mean = {.keep_axes = OneIn(2),
                     .output = DrawOutput(),
                     .arithmetic = arithmetic_};
    const int rank = static_cast<int>(input_.info.shape.size());
    const bool global = rank == 4 && OneIn(2);
    for (int axis = 1; axis < rank; ++axis) {
      if (global ? axis == ChannelAxis(input_.info) : OneIn(2)) continue;
      mean.axes.push_back(Pick({axis, axis - rank}));
    }
    if (mean.axes.empty()) mean.axes = {Between(1, rank - 1)};
    RandomCase test = Finish(
        mean, absl::StrCat(Text(arithmetic_), " mean of axes ", Text(mean.axes),
                           mean.keep_axes ? ", kept" : ""));
    // Only a 4-D output can have an open height or width.
    if (!global && !mean.keep_axes)
      test.spec.inputs[0].shape = test.inputs[0].info.shape;
    return test;
  }

  RandomCase Softmax() && {
    DrawRank();
    FillInput(/*special=*/OneIn(4));
    SoftmaxSpec softmax = {.beta = Pick({1.F, 1.F, 0.3F, 9.F}),
                           .arithmetic = arithmetic_};
    OutputSpec& output = softmax.output;
    const bool quantized = Is8Bit(input_.info.data_type);
    output.data_type = quantized ? Pick8Bit() : PickFloat();
    if (quantized) {
      output.quantization.scales = {1.F / 256};
      output.quantization.zero_points = {Lowest(output.data_type)};
      if ((arithmetic_ == Arithmetic::kOnnxRuntime ||
           arithmetic_ == Arithmetic::kXnnpack) &&
          OneIn(2)) {
        DrawOutputRange(Pick({0.004, 0.0002}), output);
      }
    }
    return Finish(softmax, absl::StrCat(Text(arithmetic_), " softmax to ",
                                        Text(output.data_type)));
  }

 private:
  void DrawRank() {
    if (draw_.layout || OneIn(2)) return;
    TensorInfo& info = input_.info;
    info.shape = {batch_};
    for (int axes = Pick({0, 1, 3, 6}); axes > 0; --axes)
      info.shape.push_back(Between(1, 3));
    info.shape.push_back(info.shape.size() > 4 ? Between(1, 5) : group_inputs_);
    info.layout = Layout::kUnspecified;
  }

  // Sums get no `special` values, as devices differ in the bits of a new NaN.
  void FillInput(bool special = false) {
    const DataType type = input_.info.data_type;
    if (Is8Bit(type)) return FillBytes(input_);
    const float size =
        OneIn(6) ? (type == DataType::kFloat16 ? 0x1p-14F : 0x1p-126F) : 8;
    FillFloats(input_, [&](int64_t) {
      return special && OneIn(8) ? SpecialFloat(type) : size * Fraction();
    });
  }

  OutputSpec DrawOutput() {
    OutputSpec output;
    if (IsFloat(input_.info.data_type) || OneIn(3)) return output;
    output.data_type = input_.info.data_type;
    DrawOutputRange(input_.info.quantization.scale() * Pick({0.1, 1.0, 2.0}),
                    output);
    return output;
  }

  template <typename Spec>
  RandomCase FinishPooling(Spec pool, const std::string& name) {
    pool.kernel = {y_.taps, x_.taps};
    pool.window = window_;
    pool.ceil_mode = OneIn(3);
    pool.activation = Pick({Activation::kNone, Activation::kNone,
                            Activation::kRelu, Activation::kRelu6});
    return Finish(pool, absl::StrCat(name, " of ", Text(pool.kernel), "; ",
                                     DescribeShape(), "; activation ",
                                     Text(pool.activation),
                                     pool.ceil_mode ? "; ceil_mode" : ""));
  }

  const Arithmetic arithmetic_ =
      Pick({Arithmetic::kOnnxRuntime, Arithmetic::kLiteRt,
            Arithmetic::kTfliteMicro, Arithmetic::kXnnpack});
};

}  // namespace

RandomCase RandomMaxPool(std::mt19937& rng, const ConvDraw& draw) {
  return ReductionGenerator(rng, draw).MaxPool();
}

RandomCase RandomAveragePool(std::mt19937& rng, const ConvDraw& draw) {
  return ReductionGenerator(rng, draw).AveragePool();
}

RandomCase RandomMean(std::mt19937& rng, const ConvDraw& draw) {
  return ReductionGenerator(rng, draw).Mean();
}

RandomCase RandomSoftmax(std::mt19937& rng, const ConvDraw& draw) {
  return ReductionGenerator(rng, draw).Softmax();
}

}  // namespace qconv::testing
