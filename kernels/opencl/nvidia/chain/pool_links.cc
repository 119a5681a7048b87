// The layers of the chain's pools.cl and means.cl as Links.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/positions.h"
#include "kernels/layers/reduction_terms.h"
#include "kernels/opencl/nvidia/chain/link_kinds.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/source_builder.h"

namespace qconv::opencl::nvidia {
namespace {

// Fewer quads are not worth a ticket.
constexpr int64_t kLeastTicketQuads = 128;

// Completes a stage whose items are quads.
Stage SpreadQuads(Stage stage, int groups) {
  for (const Place& place : {stage.input, stage.other, stage.output}) {
    if ((place.offset | place.image_stride | place.pixel_stride) % 4 != 0)
      stage.whole_quads = 0;
  }
  const int64_t pixel_quads = CeilDiv(stage.channels, 4);
  const int64_t share = CeilDiv(pixel_quads * stage.pixels, groups);
  SetItems(pixel_quads, stage.pixels,
           std::max(RoundUp(share, 32), kLeastTicketQuads), stage);
  return stage;
}

// A copy of `rows` runs of `bytes` from each image. Its places are left open.
Stage RowCopy(int64_t rows, int64_t bytes, int64_t batch) {
  const ImageShape image = {1, rows, bytes};
  return StageOf(kCopyStage, {image, image}, batch, 1);
}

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

bool CopiesRuns(const StridedCopy& layer) {
  return layer.axes.empty() ||
         (layer.axes.size() <= 2 && layer.axes.back().stride == 1);
}

// A copy of `rows` of `bytes`, which a caller may yet have gathered.
Stage RowsOf(const StridedCopy& layer, StridedCopy::Axis rows, int64_t bytes,
             const Geometry& geometry, int64_t batch) {
  const int64_t element = ElementBytes(layer.type);
  Stage stage = RowCopy(rows.size, bytes, batch);
  stage.input.offset = static_cast<int>(layer.first_element * element);
  stage.input.image_stride =
      static_cast<int>(ImageBytes(layer.type, geometry.input));
  stage.input.pixel_stride = static_cast<int>(rows.stride * element);
  return stage;
}

// For a layer that CopiesRuns.
std::vector<Stage> StagesOf(const StridedCopy& layer, const Geometry& geometry,
                            int64_t batch, int groups) {
  const int64_t input_bytes = ImageBytes(layer.type, geometry.input);
  if (layer.axes.empty() && layer.first_element == 0 &&
      input_bytes == ImageBytes(layer.type, geometry.output)) {
    return {SpreadQuads(RowCopy(1, input_bytes, batch), groups)};
  }
  if (layer.axes.empty() || layer.axes.front().stride < 0) return {};
  const StridedCopy::Axis rows =
      layer.axes.size() == 2 ? layer.axes.front() : StridedCopy::Axis{1, 0};
  return {SpreadQuads(
      RowsOf(layer, rows, layer.axes.back().size * ElementBytes(layer.type),
             geometry, batch),
      groups)};
}

std::vector<Stage> StagesOf(const Concatenation& layer,
                            const Geometry& geometry, int64_t batch,
                            int groups) {
  std::vector<ImageShape> inputs = geometry.other_inputs;
  inputs.insert(inputs.begin(), geometry.input);
  const int64_t rows = layer.Rows(geometry.output);
  const int64_t row_bytes = ImageBytes(layer.type, geometry.output) / rows;
  Place output = PlaceOf(layer.input_count, {1, rows, row_bytes});
  std::vector<Stage> stages;
  for (const ImageShape& input : inputs) {
    Stage stage = RowCopy(rows, ImageBytes(layer.type, input) / rows, batch);
    stage.input.tensor = static_cast<int>(stages.size());
    stage.output = output;
    output.offset += stage.channels;
    stages.push_back(SpreadQuads(
        stage, static_cast<int>(std::max<int64_t>(
                   int64_t{groups} * stage.channels / row_bytes, 1))));
  }
  return stages;
}

std::vector<Stage> StagesOf(const Relayout& /*layer*/, const Geometry& geometry,
                            int64_t batch, int groups) {
  Stage stage = StageOf(kCopyStage, geometry, batch, 1);
  stage.plane_bytes = static_cast<int>(geometry.input.pixels());
  stage.input.pixel_stride = 1;
  return {SpreadQuads(stage, groups)};
}

std::vector<Stage> StagesOf(const Dequantize& layer, const Geometry& geometry,
                            int64_t batch, int groups) {
  Stage stage = RowCopy(1, geometry.input.elements(), batch);
  stage.kind = kDequantizeStage;
  stage.output.image_stride *= sizeof(float);
  stage.input_sign_bias = SignBias(layer.input_type);
  stage.input_zero_point = layer.zero_points.front();
  stage.scale = std::bit_cast<int32_t>(layer.scales.front());
  return {SpreadQuads(stage, groups)};
}

// A layer without constants.
template <typename Kind>
class PlainLink : public Link {
 public:
  explicit PlainLink(const Kind& layer) : layer_(layer) {}

  std::vector<Stage> Stages(const Geometry& geometry, int64_t batch,
                            int groups) const override {
    return StagesOf(layer_, geometry, batch, groups);
  }

 private:
  const Kind& layer_;
};

template <typename Kind>
std::unique_ptr<Link> PlainLinkIf(bool takes, const Kind& layer) {
  return takes ? std::make_unique<PlainLink<Kind>>(layer) : nullptr;
}

class LookupLink : public Link {
 public:
  explicit LookupLink(const Lookup& layer) : joined_{.first_table = &layer} {}

  int64_t constant_bytes() const override { return JoinedLayers::kLookupBytes; }
  std::vector<uint8_t> Constants() const override { return joined_.Lookups(); }

  std::vector<Stage> Stages(const Geometry& geometry, int64_t batch,
                            int groups) const override {
    Stage stage = RowCopy(1, geometry.output.elements(), batch);
    Join(joined_, stage);
    return {SpreadQuads(stage, groups)};
  }

 private:
  const JoinedLayers joined_;
};

class BatchNormLink : public Link {
 public:
  explicit BatchNormLink(const BatchNorm& norm) : norm_(norm) {}

  int64_t constant_bytes() const override { return 2 * table_bytes(); }
  std::vector<uint8_t> Constants() const override {
    std::vector<uint8_t> constants;
    AppendConstant(norm_.scales, constants);
    AppendConstant(norm_.offsets, constants);
    return constants;
  }

  std::vector<Stage> Stages(const Geometry& geometry, int64_t batch,
                            int groups) const override {
    Stage stage = StageOf(kBatchNormStage, geometry, batch, 1);
    stage.input_sign_bias = SignBias(norm_.input_type);
    stage.input_zero_point = norm_.input_zero_point;
    stage.scale = std::bit_cast<int32_t>(norm_.input_scale);
    stage.output_scale = std::bit_cast<int32_t>(norm_.output_scale);
    stage.offset = std::bit_cast<int32_t>(1 / norm_.output_scale);
    stage.tables = table_bytes();
    stage.terms =
        TermsOf(norm_.output_type, norm_.range, /*fixed_point=*/false);
    return {SpreadQuads(stage, groups)};
  }

 private:
  int64_t table_bytes() const { return RoundUp(std::ssize(norm_.scales), 256); }

  const BatchNorm norm_;
};

// A copy with a table of where each byte along its inner axes is read.
class GatherLink : public Link {
 public:
  static bool Takes(const StridedCopy& layer) {
    constexpr int64_t kMaxRowBytes = 16 << 10;
    return layer.axes.size() > 1 && layer.axes.front().stride >= 0 &&
           GatherLink(layer).row_bytes() <= kMaxRowBytes;
  }

  explicit GatherLink(const StridedCopy& layer)
      : layer_(layer), inner_(std::span(layer.axes).subspan(1)) {}

  int64_t constant_bytes() const override {
    return RoundUp(row_bytes(), 4) * 4;
  }
  std::vector<uint8_t> Constants() const override {
    std::vector<uint8_t> constants;
    AppendConstant(BytesOf(ByteOffsets(inner_, ElementBytes(layer_.type))),
                   constants);
    return constants;
  }

  std::vector<Stage> Stages(const Geometry& geometry, int64_t batch,
                            int groups) const override {
    Stage stage =
        RowsOf(layer_, layer_.axes.front(), row_bytes(), geometry, batch);
    stage.gathers = 1;
    stage = SpreadQuads(stage, groups);
    // Only the output is accessed in quads.
    stage.whole_quads = row_bytes() % 4 == 0;
    return {stage};
  }

 private:
  int64_t row_bytes() const {
    return CountOfPositions(inner_) * ElementBytes(layer_.type);
  }

  const StridedCopy& layer_;
  const std::span<const StridedCopy::Axis> inner_;
};

// It takes operands of the output's size, and of one whole pixel.
class PairLink : public Link {
 public:
  explicit PairLink(const Elementwise& layer) : layer_(layer) {}

  int64_t constant_bytes() const override {
    return std::ssize(layer_.constant);
  }
  std::vector<uint8_t> Constants() const override {
    std::vector<uint8_t> constants;
    AppendConstant({layer_.constant.data(), layer_.constant.size()}, constants);
    return constants;
  }

  std::vector<Stage> Stages(const Geometry& geometry, int64_t batch,
                            int groups) const override {
    const bool constant = !layer_.constant.empty();
    const ImageShape& other =
        constant ? layer_.stated_shapes[1] : geometry.other_inputs[0];
    Stage stage = StageOf(kCopyStage, geometry, batch, constant ? 1 : 2);
    Join({.pair = TermsOf(layer_, /*own_input=*/0)}, stage);
    stage.other = PlaceOf(constant ? kConstantsTensor : 1, other);
    if (constant) stage.other.image_stride = 0;
    for (const auto& [image, place] : {std::pair(geometry.input, &stage.input),
                                       std::pair(other, &stage.other)}) {
      if (image == geometry.output) continue;
      if (image != ImageShape{1, 1, geometry.output.channels}) return {};
      place->pixel_stride = 0;
    }
    return {SpreadQuads(stage, groups)};
  }

 private:
  const Elementwise& layer_;
};

}  // namespace

std::unique_ptr<Link> LinkOf(const Relayout& layer) {
  return PlainLinkIf(layer.direction == Relayout::Direction::kFromClient &&
                         layer.layout == Layout::kNchw && Is8Bit(layer.type) &&
                         layer.channels <= 4,
                     layer);
}

std::unique_ptr<Link> LinkOf(const Dequantize& layer) {
  return PlainLinkIf(Is8Bit(layer.input_type) &&
                         layer.output_type == DataType::kFloat32 &&
                         IsPerTensor(layer),
                     layer);
}

std::unique_ptr<Link> LinkOf(const BatchNorm& norm) {
  return std::make_unique<BatchNormLink>(norm);
}

std::unique_ptr<Link> LinkOf(const Lookup& layer) {
  return std::make_unique<LookupLink>(layer);
}

std::unique_ptr<Link> LinkOf(const Elementwise& layer) {
  return TakesPair(layer) ? std::make_unique<PairLink>(layer) : nullptr;
}

std::unique_ptr<Link> LinkOf(const StridedCopy& layer) {
  if (CopiesRuns(layer))
    return PlainLinkIf(layer.type != DataType::kBit, layer);
  return GatherLink::Takes(layer) ? std::make_unique<GatherLink>(layer)
                                  : nullptr;
}

std::unique_ptr<Link> LinkOf(const Concatenation& layer) {
  return PlainLinkIf(layer.type != DataType::kBit, layer);
}

std::unique_ptr<Link> LinkOf(const Pooling& layer) {
  return PlainLinkIf(Is8Bit(layer.reducer.type), layer);
}

std::unique_ptr<Link> LinkOf(const Mean& layer) {
  return PlainLinkIf(Is8Bit(layer.reducer.type), layer);
}

}  // namespace qconv::opencl::nvidia
