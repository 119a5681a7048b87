// RandomBinaryConv, of random_layers.h.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <random>

#include "absl/strings/str_cat.h"
#include "engine/ops/conv/binary_conv.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/case_generator.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

class BinaryConvGenerator : CaseGenerator {
 public:
  BinaryConvGenerator(std::mt19937& rng, const ConvDraw& draw)
      : CaseGenerator(rng, draw) {}

  RandomCase Draw() && {
    // Channels that fill words, or cross them.
    if (!draw_.group_inputs && OneIn(2))
      draw_.group_inputs = Pick({32, 64, Between(21, 100)});
    if (!draw_.group_outputs && OneIn(4))
      draw_.group_outputs = Pick({32, 64, Between(37, 70)});
    DrawShape();
    conv_.window = window_;
    conv_.groups = groups_;
    conv_.pad_mode = Pick({PadMode::kUnspecified, PadMode::kZero,
                           PadMode::kMinusOne, PadMode::kPlusOne});
    conv_.zero_is_positive = OneIn(2);
    conv_.output.data_type = draw_.output_type.value_or(
        Pick({DataType::kBit, DataType::kBit, DataType::kInt32, PickFloat(),
              Pick8Bit()}));
    DrawInput();
    conv_.weights.emplace().info = WeightsInfo(DataType::kBit);
    FillBits(*conv_.weights);
    if (conv_.output.data_type != DataType::kInt32) DrawCoefficients();
    if (Is8Bit(conv_.output.data_type)) {
      DrawOutputRange(ties_ ? 2 : std::sqrt(depth()) / 40, conv_.output);
    }
    return Finish(
        conv_,
        absl::StrCat("weights ", Describe(conv_.weights), "; ", DescribeShape(),
                     "; pad_mode ", Text(conv_.pad_mode), "; output ",
                     Text(conv_.output.data_type), "; scales ",
                     Text(conv_.scales), "; offsets ", Text(conv_.offsets),
                     conv_.zero_is_positive ? "; zero is positive" : ""));
  }

 private:
  // Spare bits are drawn too. Constant bits give the largest sums.
  void FillBits(TensorView& tensor) {
    tensor.info.bit_order = Pick(
        {BitOrder::kUnspecified, BitOrder::kLsbFirst, BitOrder::kMsbFirst});
    if (extreme_) {
      std::ranges::fill(Allocate(tensor), Pick<uint8_t>({0, 255}));
    } else {
      FillBytes(tensor);
    }
  }

  void DrawInput() {
    Layout layout = draw_.layout.value_or(PickLayout());
    DataType type = Pick({PickFloat(), Pick8Bit()});
    if (layout != Layout::kNc4hw4 && OneIn(2)) type = DataType::kBit;
    type = draw_.input_type.value_or(type);
    if (layout == Layout::kNc4hw4) {
      // It cannot hold BIT.
      DataType& output = conv_.output.data_type;
      if (draw_.layout && output == DataType::kBit) output = DataType::kInt32;
      if (type == DataType::kBit || output == DataType::kBit)
        layout = Layout::kNchw;
    }
    input_.info = InputInfo(type, layout);
    if (type == DataType::kBit) {
      FillBits(input_);
    } else if (IsFloat(type)) {
      FillFloats(input_, [&](int64_t /*index*/) {
        return OneIn(4) ? SpecialFloat(type) : Fraction();
      });
    } else {
      const int zero_point = PickZeroPoint(type);
      input_.info.quantization.zero_points = {zero_point};
      for (uint8_t& byte : Allocate(input_)) {
        byte = static_cast<uint8_t>(OneIn(2) ? zero_point + Between(-1, 1)
                                             : Between(0, 255));
      }
    }
  }

  void DrawCoefficients() {
    conv_.scales.resize(Pick({0, 1, channels_, channels_}));
    for (float& scale : conv_.scales) {
      scale = OneIn(10) ? Pick({0.F, 0.F, 1e-42F, 1e-20F, 1e38F})
                        : ScaleNear(Pick({0.5, 1.0}));
      if (OneIn(2)) scale = -scale;
    }
    conv_.offsets.resize(Pick({0, 1, channels_, channels_}));
    const int typical = static_cast<int>(std::sqrt(depth()));
    for (int c = 0; c < std::ssize(conv_.offsets); ++c) {
      // The value is exactly zero at a likely sum.
      const float scale =
          conv_.scales.empty() ? 1 : conv_.scales[c % conv_.scales.size()];
      float offset = static_cast<float>(Between(-typical, typical)) * -scale;
      if (!std::isfinite(offset) || OneIn(4)) {
        offset = Fraction() * Pick({1.F, 1.F, 1.F, 0.F, 1e9F});
      }
      conv_.offsets[c] = offset;
    }
  }

  const bool extreme_ = OneIn(12);
  BinaryConvSpec conv_;
};

}  // namespace

RandomCase RandomBinaryConv(std::mt19937& rng, const ConvDraw& draw) {
  return BinaryConvGenerator(rng, draw).Draw();
}

}  // namespace qconv::testing
