#include "kernels/opencl/portable/conversions/lowerings.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/batch_norm.h"
#include "kernels/opencl/portable/plain_lowering.h"
#include "kernels/opencl/portable/program.h"
#include "kernels/opencl/portable/settings.h"
#include "kernels/opencl/portable/sources.h"

namespace qconv::opencl::portable {
namespace {

// relayout.cl moves 2^kTileBits elements in a work group.
constexpr int kTileBits = 10;

Launch LaunchOf(const Binarize& layer, const ImageShape& image, int64_t batch) {
  const int64_t pixels = batch * image.pixels();
  const bool by_words = Is8Bit(layer.input_type) && image.channels % 32 == 0;
  return LinearLaunch(
      pixels * CeilDiv(image.channels, by_words ? 32 : kLanes), kWorkItems,
      {pixels, image.channels, static_cast<int>(layer.input_type),
       layer.zero_point, layer.zero_is_positive, by_words});
}

int CeilLog2(int64_t value) {
  return std::bit_width(static_cast<uint64_t>(value - 1));
}

Launch LaunchOf(const Relayout& layer, const ImageShape& image, int64_t batch) {
  const bool to_client = layer.direction == Relayout::Direction::kToClient;
  if (layer.type == DataType::kBit) {
    const int64_t client_bytes = CeilDiv(image.elements(), 8);
    const int64_t inner_bytes =
        image.pixels() * PixelBytes(DataType::kBit, image.channels);
    const int64_t input_bytes = to_client ? inner_bytes : client_bytes;
    const int64_t output_bytes = to_client ? client_bytes : inner_bytes;
    return LinearLaunch(
        batch * output_bytes, kWorkItems,
        {batch, input_bytes, output_bytes, image.pixels(), image.channels,
         layer.layout == Layout::kNchw, layer.msb_first, to_client});
  }
  // The tile is square, unless the image has few channels or few pixels.
  const int lane_bits = layer.layout == Layout::kNc4hw4 ? 2 : 0;
  const int channel_bits =
      std::clamp(CeilLog2(image.channels), lane_bits,
                 std::max(kTileBits / 2, kTileBits - CeilLog2(image.pixels())));
  const int64_t tiles =
      batch * CeilDiv(image.channels, 1 << channel_bits) *
      CeilDiv(image.pixels(), 1 << (kTileBits - channel_bits));
  return LinearLaunch(tiles * kWorkItems, kWorkItems,
                      {image.pixels(), image.channels, lane_bits, channel_bits,
                       ElementBytes(layer.type), to_client});
}

// The channels after which the scales of a Quantize or a Dequantize repeat.
int64_t PeriodOf(const auto& layer) {
  return IsPerTensor(layer) ? 1 : std::ssize(layer.scales);
}

// Its scales and its zero points. The first follow the last again, so that an
// octet may begin at any.
std::vector<std::vector<uint8_t>> WrappedTables(const auto& layer) {
  const int64_t period = PeriodOf(layer);
  const auto wrapped = [period]<typename T>(const std::vector<T>& values) {
    std::vector<T> table(period + kLanes - 1);
    for (size_t i = 0; i < table.size(); ++i) table[i] = values[i % period];
    return BytesOf(table);
  };
  return {wrapped(layer.scales), wrapped(layer.zero_points)};
}

// For quantize.cl and dequantize.cl, whose own scalars are `options`.
auto OctetsLauncher(int64_t period, const std::vector<int64_t>& options) {
  return [=](const Geometry& geometry, int64_t batch) {
    const int64_t elements = batch * geometry.input.elements();
    std::vector<int64_t> scalars = {elements, period};
    scalars.insert(scalars.end(), options.begin(), options.end());
    return LinearLaunch(CeilDiv(elements, kLanes), kWorkItems, scalars);
  };
}

// Makes `kernel`, which is that of the Dequantize, compute all of `norm`.
void Normalize(const BatchNorm& norm, PlainKernel& kernel) {
  kernel.name = "batch_norm";
  kernel.files = {kBatchNormCl};
  kernel.constants = {ViewOf(norm.scales), ViewOf(norm.offsets)};
  kernel.tables.clear();
  kernel.launch = [norm](const Geometry& geometry, int64_t batch) {
    const int64_t octets =
        batch * geometry.input.pixels() * CeilDiv(norm.channels, kLanes);
    return LinearLaunch(
        octets, kWorkItems,
        {octets, norm.channels, static_cast<int>(norm.input_type),
         norm.input_zero_point, BitsOf(norm.input_scale),
         BitsOf(norm.output_scale), BitsOf(1 / norm.output_scale),
         norm.range.zero_point, norm.range.min, norm.range.max});
  };
}

class RelayoutLowering : public LayerLowering {
 public:
  RelayoutLowering(const Relayout& layer, std::string_view name,
                   std::string_view file, const DeviceTraits& device)
      : layer_(layer),
        name_(name),
        file_(file),
        keeps_denormals_(device.keeps_denormals) {}

  int64_t constant_bytes() const override { return 0; }
  std::vector<std::vector<uint8_t>> Constants() const override { return {}; }

  std::string KernelName(int /*tile*/) const override {
    return std::string(name_);
  }

  ProgramSource Source(int /*tile*/) const override {
    ProgramSource source;
    source.text =
        ProgramText(keeps_denormals_,
                    {{"WORK_ITEMS", kWorkItems},
                     {"TILE_BITS", kTileBits},
                     {"WIDE_ELEMENTS", layer_.type == DataType::kInt64}},
                    {file_});
    return source;
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    return LaunchOf(layer_, geometry.input, batch);
  }

 protected:
  const Relayout& layer() const { return layer_; }
  bool keeps_denormals() const { return keeps_denormals_; }

 private:
  const Relayout& layer_;
  std::string_view name_;
  std::string_view file_;
  bool keeps_denormals_;
};

// A picture from a client's NCHW. Floats go to relayout.cl unless they are
// quantized at once.
class PictureRelayout : public RelayoutLowering {
 public:
  static bool Takes(const Relayout& layer) {
    return layer.direction == Relayout::Direction::kFromClient &&
           layer.layout == Layout::kNchw && layer.channels > 0 &&
           layer.channels <= 4 && (Is8Bit(layer.type) || IsFloat(layer.type));
  }

  PictureRelayout(const Relayout& layer, const DeviceTraits& device)
      : RelayoutLowering(layer, "relayout", kRelayoutCl, device) {}

  int Claim(std::span<const Follower> followers) override {
    quantize_ = FirstAs<Quantize>(followers);
    return quantize_ == nullptr ? 0 : 1;
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    if (quantize_ == nullptr) return {};
    return {BytesOf(quantize_->scales), BytesOf(quantize_->zero_points)};
  }

  std::string KernelName(int tile) const override {
    if (!interleaves()) return RelayoutLowering::KernelName(tile);
    return quantize_ == nullptr ? "interleave" : "interleave+quantize";
  }

  ProgramSource Source(int tile) const override {
    if (!interleaves()) return RelayoutLowering::Source(tile);
    ProgramSource source;
    source.text = ProgramText(keeps_denormals(),
                              {{"WORK_ITEMS", kWorkItems},
                               {"CHANNELS", static_cast<int>(layer().channels)},
                               {"QUANTIZES", quantize_ != nullptr}},
                              {kInterleaveCl});
    return source;
  }

  Launch LaunchFor(int tile, const Geometry& geometry,
                   int64_t batch) const override {
    if (!interleaves())
      return RelayoutLowering::LaunchFor(tile, geometry, batch);
    const int64_t pixels = geometry.input.pixels();
    std::vector<int64_t> scalars = {batch, pixels,
                                    static_cast<int>(layer().type)};
    if (quantize_ != nullptr) {
      scalars.insert(scalars.end(),
                     {quantize_->multiplies, quantize_->ties_away,
                      quantize_->min, quantize_->max});
    }
    return LinearLaunch(batch * CeilDiv(pixels, kLanes), kWorkItems, scalars);
  }

 private:
  bool interleaves() const {
    return Is8Bit(layer().type) || quantize_ != nullptr;
  }

  const Quantize* quantize_ = nullptr;
};

// Few planes of bytes for a client, such as a picture or a map of classes.
class PlanesRelayout : public LayerLowering {
 public:
  static bool Takes(const Relayout& layer) {
    return layer.direction == Relayout::Direction::kToClient &&
           layer.layout == Layout::kNchw && layer.channels > 0 &&
           layer.channels <= kMaxChannels && Is8Bit(layer.type);
  }

  explicit PlanesRelayout(const DeviceTraits& device)
      : keeps_denormals_(device.keeps_denormals) {}

  int Claim(std::span<const Follower> followers) override {
    const Dequantize* const next = FirstAs<Dequantize>(followers);
    if (next == nullptr || !IsPerTensor(*next)) return 0;
    dequantize_ = next;
    return 1;
  }

  int64_t constant_bytes() const override { return 0; }
  std::vector<std::vector<uint8_t>> Constants() const override { return {}; }

  std::string KernelName(int /*tile*/) const override {
    return dequantize_ == nullptr ? "planes" : "planes+dequantize";
  }

  ProgramSource Source(int /*tile*/) const override {
    ProgramSource source;
    source.text = ProgramText(keeps_denormals_,
                              {{"WORK_ITEMS", kWorkItems},
                               {"GROUP_PIXELS", kGroupPixels},
                               {"MAX_CHANNELS", kMaxChannels},
                               {"DEQUANTIZES", dequantize_ != nullptr}},
                              {kPlanesCl});
    return source;
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const ImageShape& image = geometry.input;
    const int64_t pixels = batch * image.pixels();
    std::vector<int64_t> scalars = {pixels, image.pixels(), image.channels};
    if (dequantize_ != nullptr) {
      scalars.insert(scalars.end(),
                     {static_cast<int>(dequantize_->input_type),
                      static_cast<int>(dequantize_->output_type),
                      dequantize_->zero_points.front(),
                      std::bit_cast<int32_t>(dequantize_->scales.front())});
    }
    return LinearLaunch(CeilDiv(pixels, kGroupPixels) * kWorkItems, kWorkItems,
                        scalars);
  }

 private:
  static constexpr int kMaxChannels = 32;
  static constexpr int kGroupPixels = 128;

  const bool keeps_denormals_;
  const Dequantize* dequantize_ = nullptr;
};

}  // namespace

std::unique_ptr<Lowering> Lower(const Binarize& layer,
                                const DeviceTraits& device) {
  const auto launch = [&layer](const Geometry& geometry, int64_t batch) {
    return LaunchOf(layer, geometry.input, batch);
  };
  return LowerPlain({.name = "binarize",
                     .allows_large_groups = true,
                     .files = {kBinarizeCl},
                     .launch = launch},
                    device);
}

std::unique_ptr<Lowering> Lower(const Quantize& layer,
                                const DeviceTraits& device) {
  return LowerPlain({.name = "quantize",
                     .allows_large_groups = true,
                     .files = {kQuantizeCl},
                     .tables = WrappedTables(layer),
                     .launch = OctetsLauncher(
                         PeriodOf(layer),
                         {static_cast<int>(layer.input_type), layer.multiplies,
                          layer.ties_away, layer.min, layer.max})},
                    device);
}

std::unique_ptr<Lowering> Lower(const Dequantize& layer,
                                const DeviceTraits& device) {
  const auto claim = [&layer](std::span<const Follower> followers,
                              PlainKernel& kernel) {
    const auto norm = BatchNorm::Match(layer, SoleReaders(followers));
    if (!norm) return 0;
    Normalize(*norm, kernel);
    return norm->followers;
  };
  return LowerPlain(
      {.name = "dequantize",
       .allows_large_groups = true,
       .files = {kDequantizeCl},
       .tables = WrappedTables(layer),
       .launch = OctetsLauncher(PeriodOf(layer),
                                {static_cast<int>(layer.input_type),
                                 static_cast<int>(layer.output_type)}),
       .claim = claim},
      device);
}

std::unique_ptr<Lowering> Lower(const Relayout& layer,
                                const DeviceTraits& device) {
  if (PictureRelayout::Takes(layer))
    return std::make_unique<PictureRelayout>(layer, device);
  if (PlanesRelayout::Takes(layer))
    return std::make_unique<PlanesRelayout>(device);
  const bool bits = layer.type == DataType::kBit;
  return std::make_unique<RelayoutLowering>(
      layer, bits ? "bit_relayout" : "relayout",
      bits ? kBitRelayoutCl : kRelayoutCl, device);
}

}  // namespace qconv::opencl::portable
