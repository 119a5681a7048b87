// Pools and means as Links.

#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/reduction_terms.h"
#include "kernels/opencl/nvidia/chain/link_kinds.h"
#include "kernels/opencl/nvidia/chain/plain_link.h"
#include "kernels/opencl/nvidia/int8_output.h"

namespace qconv::opencl::nvidia {
namespace {

std::vector<Stage> MeanStages(const Reducer& reducer, const ImageShape& input,
                              int64_t batch) {
  using Method = Reducer::Method;
  // With such a scale a sum in floats stays finite.
  const bool in_order =
      reducer.method == Method::kDequantized && reducer.input_scale < 0x1p60F;
  // Sums of more bytes could pass 31 bits.
  if (!(reducer.sums_integers() || in_order) || input.channels % 4 != 0 ||
      input.pixels() > 1 << 22)
    return {};
  const bool fixed_point = reducer.method == Method::kFixedPoint;
  StageKind kind = kScaledMeanStage;
  if (reducer.method == Method::kFloatAffine) kind = kAffineMeanStage;
  if (reducer.method == Method::kQuotient) kind = kQuotientMeanStage;
  if (in_order) kind = kOrderedMeanStage;

  Stage stage = StageOf(kind, {input, {1, 1, input.channels}}, batch, 1);
  const auto divisor = DivisorOf(reducer, input.pixels());
  stage.input_sign_bias = SignBias(reducer.type);
  stage.input_zero_point = reducer.input_zero_point;
  stage.scale = fixed_point
                    ? divisor.multiplier
                    : std::bit_cast<int32_t>(in_order ? reducer.input_scale
                                                      : divisor.scale);
  stage.output_scale = std::bit_cast<int32_t>(reducer.output_scale);
  stage.offset = std::bit_cast<int32_t>(divisor.offset);
  stage.right_shift = -divisor.shift;
  stage.terms = TermsOf(reducer.type, reducer.range, fixed_point);
  stage.terms.wide_range = 1;
  SetItems(CeilDiv(input.channels, kTileChannels), batch, 1, stage);
  return {stage};
}

std::vector<Stage> StagesOf(const Mean& layer, const Geometry& geometry,
                            int64_t batch, int /*groups*/) {
  const auto [outputs, taps] = LoopsOf(layer, geometry.input);
  const Loop channels = outputs.back();
  const Loop pixels = taps.back();
  if (CountOf(outputs) != channels.count || channels.step != 1 ||
      CountOf(taps) != pixels.count)
    return {};
  return MeanStages(layer.reducer, {1, pixels.count, channels.count}, batch);
}

std::vector<Stage> StagesOf(const Pooling& layer, const Geometry& geometry,
                            int64_t batch, int groups) {
  const Reducer reducer = ReducerAt(layer, geometry);
  const ImageShape& input = geometry.input;
  if (reducer.method != Reducer::Method::kMax) {
    const bool whole = geometry.output.pixels() == 1 && geometry.pad_top == 0 &&
                       geometry.pad_left == 0 && layer.y.taps == input.height &&
                       layer.x.taps == input.width &&
                       layer.y.span() == input.height &&
                       layer.x.span() == input.width;
    return whole ? MeanStages(reducer, input, batch) : std::vector<Stage>();
  }
  if (input.channels % 4 != 0) return {};
  Stage stage = StageOf(kMaxStage, geometry, batch, 1);
  stage.stride_y = layer.y.stride;
  stage.stride_x = layer.x.stride;
  stage.input_sign_bias = SignBias(reducer.type);
  stage.taps_y = layer.y.taps;
  stage.taps_x = layer.x.taps;
  stage.dilation_y = layer.y.dilation;
  stage.dilation_x = layer.x.dilation;
  stage.terms = TermsOf(reducer.type, reducer.range, /*fixed_point=*/false);
  return {SpreadQuads(stage, groups)};
}

}  // namespace

std::unique_ptr<Link> LinkOf(const Pooling& layer) {
  return PlainLinkIf(Is8Bit(layer.reducer.type), layer, StagesOf);
}

std::unique_ptr<Link> LinkOf(const Mean& layer) {
  return PlainLinkIf(Is8Bit(layer.reducer.type), layer, StagesOf);
}

}  // namespace qconv::opencl::nvidia
