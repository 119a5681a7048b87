// RandomInt8Conv, of random_layers.h.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <string>
#include <vector>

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

constexpr int kInt32Min = std::numeric_limits<int32_t>::min();
constexpr int kInt32Max = std::numeric_limits<int32_t>::max();

class Int8ConvGenerator : CaseGenerator {
 public:
  Int8ConvGenerator(std::mt19937& rng, const ConvDraw& draw)
      : CaseGenerator(rng, draw) {}

  RandomCase Draw() && {
    DrawShape();
    conv_.window = window_;
    conv_.groups = groups_;
    conv_.flip_kernel = OneIn(4);
    DrawInput();
    DrawWeights();
    DrawBias();
    DrawOutput();
    return Finish(conv_, DescribeLayer(),
                  conv_.activation == Activation::kSigmoid
                      ? ToleranceOf(conv_.output.data_type)
                      : 0);
  }

 private:
  // Returns the root mean square of the values less their zero point.
  double Fill8Bit(TensorView& tensor) {
    const DataType type = tensor.info.data_type;
    const int zero_point = tensor.info.quantization.zero_point();
    const bool extreme = OneIn(6);
    // Small sums are multiplied by large factors, where ties are frequent.
    const bool narrow =
        !extreme && ties_ && !tensor.info.quantization.per_channel();
    const int low =
        narrow ? std::max(zero_point - 2, Lowest(type)) : Lowest(type);
    const int high =
        narrow ? std::min(zero_point + 2, Highest(type)) : Highest(type);
    for (uint8_t& byte : Allocate(tensor)) {
      byte = static_cast<uint8_t>(extreme ? Pick({low, high})
                                          : Between(low, high));
    }
    const double mean = (low + high) / 2.0 - zero_point;
    return std::hypot(mean, (high - low) / (extreme ? 2 : std::sqrt(12)));
  }

  void DrawInput() {
    const DataType type = draw_.input_type.value_or(Pick8Bit());
    TensorInfo& info = input_.info;
    info = InputInfo(type, draw_.layout.value_or(PickLayout()));
    info.quantization.scales = {ScaleNear(0.02)};
    info.quantization.zero_points = {PickZeroPoint(info.data_type)};
    typical_sum_ = Fill8Bit(input_);
  }

  void DrawWeights() {
    TensorView& weights = conv_.weights.emplace();
    TensorInfo& info = weights.info;
    info = WeightsInfo(Pick8Bit());
    const int middle = Lowest(info.data_type) + 128;
    std::vector<int32_t>& zero_points = info.quantization.zero_points;
    zero_points = {middle};
    if (draw_.weight_zero_points.value_or(OneIn(2))) {
      zero_points.resize(OneIn(2) ? channels_ : 1);
      for (int32_t& value : zero_points) value = PickZeroPoint(info.data_type);
      if (zero_points[0] == middle) ++zero_points[0];
    }
    const double typical_weight = Fill8Bit(weights);

    // Values that are off centre add up rather than cancel.
    const bool centred = zero_points.size() == 1 && zero_points[0] == middle;
    typical_sum_ *=
        typical_weight * (centred || typical_weight < 3
                              ? std::sqrt(depth())
                              : std::max(depth() / 2, std::sqrt(depth())));
    // Real values of about 3 reach every piece of every activation.
    weight_scale_ = 3 / (typical_sum_ * input_.info.quantization.scale());
    info.quantization.scales.resize(OneIn(2) ? channels_ : 1);
    for (float& scale : info.quantization.scales) {
      scale = ScaleNear(weight_scale_ * Pick({0.5, 1.0}));
    }
    if (OneIn(4)) info.quantization.axis = ChannelAxis(info);
  }

  void DrawBias() {
    if (draw_.wide_sums && OneIn(3)) return DrawWideBias();
    if (!draw_.wide_sums && OneIn(5)) return;
    TensorView& bias = conv_.bias.emplace();
    bias.info = BiasInfo(DataType::kInt32);
    const bool huge = draw_.wide_sums || OneIn(8);
    conv_.wrap_sums = huge && !draw_.wide_sums;
    const int typical = static_cast<int>(std::min(typical_sum_, 1e9));
    std::vector<uint8_t>& bytes = Allocate(bias);
    for (size_t at = 0; at < bytes.size(); at += sizeof(int32_t)) {
      const int32_t value = huge && OneIn(2)
                                ? Pick({kInt32Min, kInt32Max, 1 << 30,
                                        Between(kInt32Min, kInt32Max)})
                                : Between(-typical, typical);
      std::memcpy(&bytes[at], &value, sizeof(value));
    }
    // Half the time the huge values are in range and the others vanish.
    if (huge && OneIn(2)) output_scale_ *= 0x1p30 / typical_sum_;
  }

  void DrawWideBias() {
    const double size = Pick({0x1p32, 0x1p40, 0x1p70});
    for (int c = 0; c < channels_; ++c) {
      conv_.wide_bias.push_back(
          std::round(Fraction() * (OneIn(2) ? size : typical_sum_)));
    }
    if (OneIn(2)) output_scale_ *= size / typical_sum_;
  }

  void DrawOutput() {
    DataType type = Pick8Bit();
    if (!draw_.rounding && OneIn(3)) {
      type = Pick({DataType::kInt16, DataType::kInt32, DataType::kFloat16,
                   DataType::kFloat32});
    }
    type = draw_.output_type.value_or(type);
    conv_.output.data_type = type;
    if (Is8Bit(type)) {
      DrawRequantization();
    } else if (IsFloat(type)) {
      conv_.activation =
          Pick({Activation::kNone, Activation::kRelu, Activation::kRelu6,
                Activation::kHardSwish, Activation::kSigmoid});
      if (conv_.activation == Activation::kSigmoid && !draw_.sigmoid) {
        conv_.activation = Activation::kNone;
      }
    } else if (type == DataType::kInt32 && OneIn(2)) {
      conv_.activation = Activation::kRelu;
    }
  }

  void DrawRequantization() {
    conv_.rounding = draw_.rounding.value_or(Pick(
        {Rounding::kOnnxRuntime, Rounding::kGemmlowp, Rounding::kTfliteSingle,
         Rounding::kMnn, Rounding::kMegEngine, Rounding::kFloat64}));
    conv_.activation = Pick({Activation::kNone, Activation::kNone,
                             Activation::kRelu, Activation::kRelu6});
    if (conv_.rounding == Rounding::kMegEngine && OneIn(3)) {
      conv_.activation = Activation::kHardSwish;
    }
    DrawOutputRange(output_scale_, conv_.output);

    if (!IsFixedPoint(conv_.rounding) || OneIn(2)) return;
    const double factor =
        input_.info.quantization.scale() * weight_scale_ / output_scale_;
    const int shift = std::clamp(std::ilogb(factor) + 1, -30, 30);
    const bool extreme = OneIn(6);
    for (int i = OneIn(2) ? channels_ : 1; i > 0; --i) {
      const int multiplier = ties_ ? 1 << 30 : Between(1 << 30, kInt32Max);
      conv_.multipliers.push_back(extreme ? Pick({0, 1, kInt32Max, multiplier})
                                          : multiplier);
      conv_.shifts.push_back(extreme ? Pick({-31, 0, 30, shift})
                                     : shift - Between(0, 1));
    }
  }

  std::string DescribeLayer() const {
    return absl::StrCat("weights ", Describe(conv_.weights), "; bias ",
                        Describe(conv_.bias), "; ", DescribeShape(),
                        "; output ", Text(conv_.output.data_type),
                        "; rounding ", Text(conv_.rounding), "; activation ",
                        Text(conv_.activation), "; shifts ", Text(conv_.shifts),
                        conv_.flip_kernel ? "; flipped" : "");
  }

  ConvSpec conv_;
  double typical_sum_ = 1;
  double weight_scale_ = 1;
  double output_scale_ = 0.08;
};

}  // namespace

RandomCase RandomInt8Conv(std::mt19937& rng, const ConvDraw& draw) {
  return Int8ConvGenerator(rng, draw).Draw();
}

}  // namespace qconv::testing
