#include "kernels/opencl/portable/conv/conv.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "kernels/opencl/portable/conv/pack.h"
#include "kernels/opencl/portable/program.h"
#include "kernels/opencl/portable/settings.h"
#include "kernels/opencl/portable/sources.h"

namespace qconv::opencl::portable {
namespace {

// What a work group of gemm.cl computes.
struct Tile {
  int pixels;
  int channels;
  int item_pixels;

  int work_items() const { return pixels / item_pixels * channels / kLanes; }
};

// For groups of at most kNarrowOutputs channels.
constexpr Tile kNarrowTile = {128, 8, 2};
constexpr int kNarrowOutputs = 16;
// The first fits every device. A GPU takes the second where that still gives
// each compute unit kGroupsPerUnit work groups. The rest are for the tuner.
constexpr Tile kTiles[] = {{32, 32, 2}, {64, 64, 4}, {128, 64, 8}};
constexpr int kGroupsPerUnit = 2;

// The pixels of a work item of direct.cl.
constexpr int kStripPixels = 4;

// What tells one kind of convolution's programs from another's.
struct Arithmetic {
  std::string_view name;
  std::vector<std::string_view> files;
  DotProduct dot = kPlainDot;
};

int64_t FullBiasImages(const BinaryConv& /*conv*/) { return 0; }
template <typename Conv>
int64_t FullBiasImages(const Conv& conv) {
  return conv.bias.full_images;
}

// A filler takes the place of unused image indices, so that one program serves
// with and without them.
ConvConstants WithFiller(ConvConstants constants, bool takes_image_indices) {
  if (!takes_image_indices) {
    constants.emplace(constants.begin(), sizeof(int32_t));
  }
  return constants;
}

// With the scalars of conv.cl's CONV_PARAMETERS.
Launch LaunchWith(int64_t items, int group_items, const Geometry& geometry,
                  int64_t batch) {
  return LinearLaunch(items, group_items,
                      {batch, geometry.input.height, geometry.input.width,
                       geometry.output.height, geometry.output.width,
                       geometry.pad_top, geometry.pad_left});
}

template <typename Conv>
class ConvLowering : public LayerLowering {
 public:
  ConvLowering(const Conv& conv, LoopNest nest, Arithmetic arithmetic,
               const DeviceTraits& device)
      : conv_(conv),
        nest_(nest),
        arithmetic_(std::move(arithmetic)),
        keeps_denormals_(device.keeps_denormals) {}

  int64_t constant_bytes() const override { return PackedBytes(conv_, nest_); }

  std::vector<std::vector<uint8_t>> Constants() const override {
    return WithFiller(Pack(conv_, nest_), takes_image_indices());
  }

  bool takes_image_indices() const override {
    return FullBiasImages(conv_) > 1;
  }

 protected:
  const ConvShape& shape() const { return conv_.shape; }

  std::string NameWith(std::string_view nest) const {
    return absl::StrCat(arithmetic_.name, "_", nest, arithmetic_.dot.suffix);
  }

  ProgramSource SourceWith(std::vector<Define> defines,
                           std::string_view nest_file) const {
    defines.push_back({arithmetic_.dot.define});
    std::vector<std::string_view> files = arithmetic_.files;
    files.push_back(nest_file);
    return {.text = ProgramText(keeps_denormals_, std::move(defines), files),
            .build_options = std::string(arithmetic_.dot.build_options)};
  }

 private:
  const Conv& conv_;
  LoopNest nest_;
  Arithmetic arithmetic_;
  bool keeps_denormals_;
};

std::vector<Tile> TilesFor(const ConvShape& shape, const DeviceTraits& device) {
  if (shape.group_outputs <= kNarrowOutputs) return {kNarrowTile};
  std::vector<Tile> tiles;
  std::ranges::copy_if(kTiles, std::back_inserter(tiles), [&](Tile tile) {
    return tile.work_items() <= device.max_work_group_size &&
           tile.channels / 2 < shape.group_outputs;
  });
  return tiles;
}

template <typename Conv>
class GemmLowering : public ConvLowering<Conv> {
 public:
  GemmLowering(const Conv& conv, Arithmetic arithmetic,
               const DeviceTraits& device)
      : ConvLowering<Conv>(conv, LoopNest::kGemm, std::move(arithmetic),
                           device),
        tiles_(TilesFor(conv.shape, device)),
        is_gpu_(device.is_gpu),
        compute_units_(device.compute_units) {}

  int tile_count() const override { return std::ssize(tiles_); }

  int default_tile_count() const override {
    return std::min(tile_count(), is_gpu_ ? 2 : 1);
  }

  int ChooseTile(const Geometry& geometry, int64_t batch) const override {
    const int larger = default_tile_count() - 1;
    const bool fills_device = WorkGroups(tiles_[larger], geometry, batch) >=
                              kGroupsPerUnit * compute_units_;
    return fills_device ? larger : 0;
  }

  std::string KernelName(int tile) const override {
    return this->NameWith(
        absl::StrCat("gemm_", tiles_[tile].pixels, "x", tiles_[tile].channels));
  }

  ProgramSource Source(int tile) const override {
    // A CPU gains little from unrolling, and compiles it slowly.
    return this->SourceWith({{"TILE_PIXELS", tiles_[tile].pixels},
                             {"TILE_CHANNELS", tiles_[tile].channels},
                             {"ITEM_PIXELS", tiles_[tile].item_pixels},
                             {"UNROLLED_DEPTH", is_gpu_ ? 8 : 1}},
                            kGemmCl);
  }

  Launch LaunchFor(int tile, const Geometry& geometry,
                   int64_t batch) const override {
    const int items = tiles_[tile].work_items();
    return LaunchWith(WorkGroups(tiles_[tile], geometry, batch) * items, items,
                      geometry, batch);
  }

 private:
  int64_t WorkGroups(Tile tile, const Geometry& geometry, int64_t batch) const {
    const ConvShape& shape = this->shape();
    return CeilDiv(batch * geometry.output.pixels(), tile.pixels) *
           shape.groups * CeilDiv(shape.group_outputs, tile.channels);
  }

  std::vector<Tile> tiles_;
  bool is_gpu_;
  int compute_units_;
};

template <typename Conv>
class DirectLowering : public ConvLowering<Conv> {
 public:
  DirectLowering(const Conv& conv, Arithmetic arithmetic,
                 const DeviceTraits& device)
      : ConvLowering<Conv>(conv, LoopNest::kDirect, std::move(arithmetic),
                           device) {}

  std::string KernelName(int /*tile*/) const override {
    return this->NameWith("direct");
  }

  ProgramSource Source(int /*tile*/) const override {
    return this->SourceWith(
        {{"WORK_ITEMS", kWorkItems}, {"ITEM_PIXELS", kStripPixels}}, kDirectCl);
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const ImageShape& image = geometry.output;
    const int64_t strips =
        batch * image.height * CeilDiv(image.width, kStripPixels);
    return LaunchWith(strips * CeilDiv(image.channels, kLanes), kWorkItems,
                      geometry, batch);
  }
};

class WideSumsLowering : public LayerLowering {
 public:
  WideSumsLowering(const WideSums& sums, const DeviceTraits& device)
      : sums_(sums), keeps_denormals_(device.keeps_denormals) {}

  int64_t constant_bytes() const override {
    const Bias<int64_t>& bias = sums_.bias;
    return std::ssize(bias.per_channel) *
               int64_t{sizeof(OctetSettings) / kLanes + 12} +
           std::ssize(bias.full) * 8;
  }
  ConvConstants Constants() const override {
    return WithFiller(Pack(sums_), takes_image_indices());
  }
  bool takes_image_indices() const override {
    return FullBiasImages(sums_) > 1;
  }
  std::string KernelName(int /*tile*/) const override { return "wide_sums"; }

  ProgramSource Source(int /*tile*/) const override {
    return {.text = ProgramText(keeps_denormals_, {{"WORK_ITEMS", kWorkItems}},
                                {kConvCl, kWideSumsCl}),
            .build_options = ""};
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const ImageShape& image = geometry.output;
    Launch launch =
        LaunchWith(batch * image.pixels() * CeilDiv(image.channels, kLanes),
                   kWorkItems, geometry, batch);
    launch.scalars.push_back(sums_.parts);
    return launch;
  }

 private:
  const WideSums& sums_;
  bool keeps_denormals_;
};

template <typename Conv>
std::unique_ptr<Lowering> LowerAs(bool gemm, const Conv& conv,
                                  const Arithmetic& arithmetic,
                                  const DeviceTraits& device) {
  if (gemm) {
    return std::make_unique<GemmLowering<Conv>>(conv, arithmetic, device);
  }
  return std::make_unique<DirectLowering<Conv>>(conv, arithmetic, device);
}

}  // namespace

bool UsesDotProduct(const Int8Conv& conv) {
  return conv.shape.group_inputs > 1;
}

std::unique_ptr<Lowering> Lower(const Int8Conv& conv,
                                const DeviceTraits& device,
                                const DotProduct& dot) {
  return LowerAs(UsesDotProduct(conv), conv,
                 {"int8", {kConvCl, kDotCl, kInt8MathCl}, dot}, device);
}

std::unique_ptr<Lowering> Lower(const WideSums& sums,
                                const DeviceTraits& device) {
  return std::make_unique<WideSumsLowering>(sums, device);
}

std::unique_ptr<Lowering> Lower(const FloatConv& conv,
                                const DeviceTraits& device) {
  return LowerAs(conv.shape.group_inputs > 1, conv,
                 {"float", {kConvCl, kFloatMathCl}}, device);
}

std::unique_ptr<Lowering> Lower(const BinaryConv& conv,
                                const DeviceTraits& device) {
  // One work item must own each byte of a BIT output.
  const bool gemm =
      conv.shape.groups == 1 || conv.shape.group_outputs % kLanes == 0;
  return LowerAs(gemm, conv, {"binary", {kConvCl, kBinaryMathCl}}, device);
}

}  // namespace qconv::opencl::portable
