#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/joined_layers.h"
#include "kernels/opencl/nvidia/lowerings.h"
#include "kernels/opencl/nvidia/source_builder.h"
#include "kernels/opencl/nvidia/sources.h"

namespace qconv::opencl::nvidia {
namespace {

constexpr int kThreads = 128;

struct Tile {
  int strip;
  // Work items take more rows each until a compute unit has this few of them.
  int items_per_unit;
};
constexpr int kDefaultTiles = 2;
constexpr auto kTiles =
    std::to_array<Tile>({{7, 1024}, {4, 1024}, {7, 512}, {4, 2048}});

class DepthwiseLowering : public LayerLowering {
 public:
  DepthwiseLowering(const Int8Conv& layer, int compute_units)
      : layer_(layer),
        shape_(layer.shape),
        output_(layer, shape_.groups),
        compute_units_(compute_units) {}

  int Claim(std::span<const Follower> followers) override {
    joined_ = JoinedLayers::Claim(followers, /*takes_pair=*/false);
    return joined_.count();
  }

  int64_t constant_bytes() const override {
    return weight_bytes() + output_.table_bytes();
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    std::vector<uint8_t> weights(weight_bytes());
    for (int channel = 0; channel < shape_.groups; ++channel) {
      for (int y = 0; y < shape_.y.taps; ++y) {
        for (int x = 0; x < shape_.x.taps; ++x) {
          const int word =
              (y / 4 * shape_.x.taps + x) * shape_.groups + channel;
          weights[word * 4 + y % 4] =
              output_.Weight(channel, y * shape_.x.taps + x);
        }
      }
    }
    return {std::move(weights), output_.Tables(joined_)};
  }

  bool is_tuned_for_device() const override { return true; }
  int tile_count() const override { return kTiles.size(); }
  int default_tile_count() const override { return kDefaultTiles; }

  // The longer strip loads fewer columns twice, if the image has use for it.
  int ChooseTile(const Geometry& geometry, int64_t batch) const override {
    const int64_t width = geometry.output.width;
    const int64_t items =
        batch * geometry.output.elements() / 4 / kTiles[0].strip;
    return RoundUp(width, kTiles[0].strip) <=
                       RoundUp(width, kTiles[1].strip) + width / 8 &&
                   items >= compute_units_ * kThreads
               ? 0
               : 1;
  }

  std::string KernelName(int tile) const override {
    return absl::StrCat("int8_depthwise_dp4a_", kTiles[tile].strip, "x",
                        kTiles[tile].items_per_unit, joined_.Suffix());
  }

  ProgramSource Source(int tile) const override {
    SourceBuilder source;
    source.DefineWindow(shape_);
    source.Define("THREADS", kThreads);
    source.Define("STRIP", kTiles[tile].strip);
    source.Define("WORDS", shape_.groups / 4);
    source.Define("TABLE_PITCH", shape_.groups);
    source.Define("INPUT_SUMS", output_.input_sums());
    DefineDotType(layer_.input_type, source);
    output_.Define(joined_, source);
    return source.Finish({kTermsSource, kPtxSource, kRequantizeSource,
                          kJoinedLayersSource, kDp4aSource, kDepthwiseSource});
  }

  Launch LaunchFor(int tile, const Geometry& geometry,
                   int64_t batch) const override {
    const ImageShape& output = geometry.output;
    const int64_t strips = CeilDiv(output.width, kTiles[tile].strip);
    const int64_t band_items = batch * strips * (shape_.groups / 4);
    const int64_t wanted_bands = CeilDiv(
        int64_t{compute_units_} * kTiles[tile].items_per_unit, band_items);
    const int64_t band_rows = CeilDiv(output.height, wanted_bands);
    const int64_t bands = CeilDiv(output.height, band_rows);
    const int64_t items = band_items * bands;
    Launch launch = LinearLaunch(items, kThreads);
    Append({items, geometry.input.height, geometry.input.width, output.height,
            output.width, geometry.pad_top, geometry.pad_left, band_rows},
           launch.scalars);
    AppendDivisor(strips, launch.scalars);
    AppendDivisor(bands, launch.scalars);
    output_.AppendScalars(joined_, launch.scalars);
    return launch;
  }

 private:
  int64_t weight_bytes() const {
    return RoundUp(shape_.y.taps, 4) * shape_.x.taps * shape_.groups;
  }

  const Int8Conv& layer_;
  const ConvShape& shape_;
  const Int8Output output_;
  const int compute_units_;
  JoinedLayers joined_;
};

}  // namespace

std::unique_ptr<Lowering> LowerDepthwise(const Layer& layer,
                                         const DeviceTraits& device) {
  const auto* const conv = std::get_if<Int8Conv>(&layer);
  if (conv == nullptr || !Int8Output::Takes(*conv)) return nullptr;
  // The weights and a strip's columns must fit in registers.
  const ConvShape& shape = conv->shape;
  if (!shape.one_channel_per_group() || shape.groups % 4 != 0 ||
      shape.y.taps > 8 || shape.x.taps > 8 || shape.x.span() > 16 ||
      shape.x.stride > 4) {
    return nullptr;
  }
  return std::make_unique<DepthwiseLowering>(*conv, device.compute_units);
}

}  // namespace qconv::opencl::nvidia
