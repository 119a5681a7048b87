// RandomQuantize and RandomDequantize, of random_layers.h.

#include <algorithm>
#include <cstdint>
#include <random>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "engine/ops/elementwise/dequantize.h"
#include "engine/ops/elementwise/quantize.h"
#include "engine/ops/output_spec.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/case_generator.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

class QuantizeGenerator : CaseGenerator {
 public:
  QuantizeGenerator(std::mt19937& rng, const ConvDraw& draw)
      : CaseGenerator(rng, draw) {}

  RandomCase DrawQuantize() && {
    const DataType type = draw_.input_type.value_or(PickFloat());
    DrawInputInfo(type);
    QuantizeSpec layer;
    OutputSpec& output = layer.output;
    output.data_type = draw_.output_type.value_or(Pick8Bit());
    // The clamp stays, so it may exclude a zero point.
    DrawOutputRange(1, output);
    output.quantization = DrawQuantization(output.data_type);
    if (OneIn(3)) {
      for (const float scale : output.quantization.scales)
        layer.inverse_scales.push_back(1 / scale);
    }
    layer.ties_away = OneIn(3);
    // Halves of steps are ties, or so near that any other rounding shows.
    FillFloats(input_, [&](int64_t index) {
      if (OneIn(16)) return SpecialFloat(type);
      const float steps = OneIn(2) ? static_cast<float>(Between(-300, 300)) / 2
                                   : Fraction() * 150;
      return steps * output.quantization.scale(ChannelOf(index));
    });
    return Finish(
        layer, absl::StrCat("quantize to ", Text(output.data_type), "; scales ",
                            Text(output.quantization.scales), "; zero points ",
                            Text(output.quantization.zero_points),
                            "; inverse scales ", Text(layer.inverse_scales),
                            layer.ties_away ? "; ties away" : ""));
  }

  RandomCase DrawDequantize() && {
    const DataType type = draw_.input_type.value_or(Pick8Bit());
    DrawInputInfo(type);
    input_.info.quantization = DrawQuantization(type);
    FillBytes(input_);
    DequantizeSpec layer;
    layer.data_type = draw_.output_type.value_or(PickFloat());
    if (OneIn(3)) layer.quantization = DrawQuantization(type);
    return Finish(
        layer, absl::StrCat("dequantize to ", Text(layer.data_type),
                            "; the input's scales ",
                            Text(input_.info.quantization.scales),
                            "; the layer's ", Text(layer.quantization.scales)));
  }

 private:
  void DrawInputInfo(DataType type) {
    batch_ = draw_.batch.value_or(Pick({1, 1, 2, 3}));
    y_.input = draw_.height.value_or(Between(1, 9));
    x_.input = draw_.width.value_or(Between(1, 9));
    channels_ = group_inputs_ = draw_.group_inputs.value_or(
        Pick({1, 3, Between(1, 70), Between(1, 70)}));
    TensorInfo& info = input_.info;
    info = InputInfo(type, draw_.layout.value_or(PickLayout()));
    if (draw_.layout || draw_.height || draw_.width || !OneIn(3)) return;
    info.layout = Layout::kUnspecified;
    info.shape.resize(Pick({channels_ == 1 ? 1 : 2, 2, 3, 5}));
    for (int64_t& size : info.shape) size = Between(1, 4);
    info.shape.back() = channels_;
    info.shape.front() = batch_;
  }

  Quantization DrawQuantization(DataType type) {
    Quantization quantization;
    quantization.scales.resize(Pick({1, channels_}));
    for (float& scale : quantization.scales) {
      // The extremes leave float16's normal range.
      scale = ScaleNear(OneIn(12) ? Pick({1e-7, 1e3}) : Pick({0.02, 0.3}));
    }
    quantization.zero_points.resize(Pick({0, 1, channels_}));
    for (int32_t& value : quantization.zero_points) value = PickZeroPoint(type);
    if (OneIn(4)) quantization.axis = ChannelAxis(input_.info);
    return quantization;
  }

  // Of an element of the input. A spare lane counts as the last channel.
  int64_t ChannelOf(int64_t index) const {
    const Layout layout = input_.info.layout;
    if (layout != Layout::kNchw && layout != Layout::kNc4hw4)
      return index % channels_;
    const int lanes = layout == Layout::kNc4hw4 ? 4 : 1;
    const int64_t block =
        index / lanes / y_.input / x_.input % CeilDiv(channels_, lanes);
    return std::min<int64_t>(block * lanes + index % lanes, channels_ - 1);
  }
};

}  // namespace

RandomCase RandomQuantize(std::mt19937& rng, const ConvDraw& draw) {
  return QuantizeGenerator(rng, draw).DrawQuantize();
}

RandomCase RandomDequantize(std::mt19937& rng, const ConvDraw& draw) {
  return QuantizeGenerator(rng, draw).DrawDequantize();
}

}  // namespace qconv::testing
