// A convolution as a Link.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/integers.h"
#include "kernels/opencl/nvidia/chain/link_kinds.h"
#include "kernels/opencl/nvidia/chain/link_weights.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/source_builder.h"

namespace qconv::opencl::nvidia {
namespace {

class ConvLink : public Link {
 public:
  ConvLink(const Int8Conv& layer, const JoinedLayers& joined)
      : layer_(layer), joined_(joined), weights_(layer), output_(layer, 0) {}

  int64_t constant_bytes() const override {
    return JoinedLayers::kLookupBytes + weights_.size_bytes();
  }

  std::vector<uint8_t> Constants() const override {
    std::vector<uint8_t> constants;
    AppendConstant(joined_.Lookups(), constants);
    AppendConstant(weights_.Pack(), constants);
    return constants;
  }

  std::optional<Stage> ConvStage() const override {
    const ImageShape pixel = {1, 1, layer_.shape.output_channels()};
    return Unsplit({pixel, pixel}, 1);
  }

  std::vector<Stage> Stages(const Geometry& geometry, int64_t batch,
                            int groups) const override {
    // Past that, conv.cl's position for a missing row could lie in the row.
    if (geometry.input.width * geometry.input.channels >= 1 << 29) return {};
    const Stage stage = Unsplit(geometry, batch);
    std::vector<Stage> splits;
    for (int warps = 1; warps <= kWorkerWarps; ++warps)
      splits.push_back(Split(stage, warps, groups));
    return {std::ranges::min(splits, {}, [&](const Stage& split) {
      return MicrosecondsOf({&split, 1}, groups);
    })};
  }

 private:
  Stage Unsplit(const Geometry& geometry, int64_t batch) const {
    Stage stage = StageOf(kConvStage, geometry, batch, joined_.pair ? 2 : 1);
    Join(joined_, stage);
    if (joined_.pair) stage.other = PlaceOf(1, geometry.output);
    stage.stride_y = layer_.shape.y.stride;
    stage.stride_x = layer_.shape.x.stride;
    stage.input_sign_bias = SignBias(layer_.input_type);
    stage.weights = JoinedLayers::kLookupBytes;
    stage.pieces = stage.weights + weights_.pieces_offset();
    stage.tables = stage.weights + weights_.tables_offset();
    stage.steps = weights_.steps();
    stage.whole_pieces = weights_.whole_pieces();
    stage.padding = output_.padding();
    stage.terms = output_.terms();
    return stage;
  }

  // With up to `warps` to a tile, and the tiles spread evenly.
  Stage Split(Stage stage, int warps, int groups) const {
    stage.warp_steps = CeilDiv(stage.steps, warps);
    stage.split = DivideBy(CeilDiv(stage.steps, stage.warp_steps));
    const int64_t pixel_tiles = CeilDiv(stage.pixels, kTilePixels);
    const int64_t per_group = CeilDiv(pixel_tiles * weights_.tiles(), groups);
    const int64_t turns = CeilDiv(per_group, kWorkerWarps / stage.split.value);
    SetItems(pixel_tiles, weights_.tiles(), CeilDiv(per_group, turns), stage);
    return stage;
  }

  const Int8Conv& layer_;
  const JoinedLayers joined_;
  const LinkWeights weights_;
  const Int8Output output_;
};

}  // namespace

std::unique_ptr<Link> LinkOf(const Int8Conv& layer,
                             const JoinedLayers& joined) {
  if (!LinkWeights::Takes(layer)) return nullptr;
  return std::make_unique<ConvLink>(layer, joined);
}

}  // namespace qconv::opencl::nvidia
