// The layers that compute each element by itself, as Links.

#include <bit>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/conv.h"
#include "kernels/opencl/nvidia/chain/link_kinds.h"
#include "kernels/opencl/nvidia/chain/plain_link.h"
#include "kernels/opencl/nvidia/int8_output.h"

namespace qconv::opencl::nvidia {
namespace {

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

std::unique_ptr<Link> LinkOf(const Dequantize& layer) {
  return PlainLinkIf(Is8Bit(layer.input_type) &&
                         layer.output_type == DataType::kFloat32 &&
                         IsPerTensor(layer),
                     layer, StagesOf);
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

}  // namespace qconv::opencl::nvidia
