#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "kernels/opencl/nvidia/gemm/gemm_layout.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/joined_layers.h"
#include "kernels/opencl/nvidia/lowerings.h"
#include "kernels/opencl/nvidia/source_builder.h"
#include "kernels/opencl/nvidia/sources.h"
#include "kernels/opencl/nvidia/wgmma.h"

namespace qconv::opencl::nvidia {
namespace {

constexpr int kColumns = 64;
constexpr int kTilePixels = 64;
// A work item holds its input and its narrow sums in registers.
constexpr int kMaxInputs = 512;
constexpr int kMaxOutputs = 256;
// What a work group may have, less the weights' alignment.
constexpr int kLocalBytes = 226 << 10;
// As the kernel's BURST, in channels, and its RING.
constexpr int kBurstChannels = 128;
constexpr int kRing = 2;
constexpr int kMaxSlices = 16;

// Whether it is a 1x1 convolution of whole panels, with any stride.
bool IsPanels(const Int8Conv* layer) {
  if (!IsPlain(layer)) return false;
  const ConvShape& shape = layer->shape;
  return shape.groups == 1 && shape.taps() == 1 &&
         !GemmLayout(shape, layer->input_type).padded &&
         shape.input_channels() % kPanelDepth == 0 &&
         shape.output_channels() % kColumns == 0;
}

std::vector<uint8_t> PanelsOf(const Int8Conv& layer) {
  const Int8Output output(layer, 0);
  return PackPanels(kColumns, layer.shape.output_channels(),
                    layer.shape.input_channels(), [&](int channel, int index) {
                      // Word j of work item i's run is word i of slot j.
                      const int slot = index % kPanelDepth / 16;
                      const int word = index % 16 / 4;
                      return output.Weight(channel, index + 12 * (word - slot));
                    });
}

class Bottleneck : public Lowering {
 public:
  Bottleneck(const Int8Conv& widening, int compute_units)
      : widening_(widening),
        wide_(widening, channels()),
        compute_units_(compute_units) {}

  int Claim(std::span<const Follower> followers) override {
    joined_ = JoinedLayers::Claim(followers, /*takes_pair=*/true);
    const int pairs = joined_.pair ? 1 : 0;
    // The GEMM kernels suit a layer that has more to read than to write.
    if (joined_.count() != pairs || (pairs == 0 && channels() < 2 * inputs()))
      return kDeclined;
    if (pairs > 0 && followers.size() > 1 && followers[1].keeps_input) {
      narrowing_ = std::get_if<Int8Conv>(followers[1].layer);
      if (IsPanels(narrowing_) &&
          GemmLayout(narrowing_->shape, narrowing_->input_type).pointwise &&
          outputs() <= kMaxOutputs && FitsLocalMemory())
        return 2;
      narrowing_ = nullptr;
    }
    for (; slices_ <= kMaxSlices; ++slices_) {
      if (channels() % (slices_ * kBurstChannels) == 0 && FitsLocalMemory())
        return pairs;
    }
    return kDeclined;
  }

  bool is_tuned_for_device() const override { return true; }

  // Alone, the first layer has to repay the loading of all its weights.
  bool Suits(std::span<const Geometry> geometries,
             int64_t batch) const override {
    constexpr int64_t kLeastTilesEach = 3;
    return narrowing_ != nullptr ||
           batch * geometries.front().output.pixels() * slices_ >=
               kLeastTilesEach * compute_units_ * threads() * kTilePixels / 128;
  }

  int64_t constant_bytes() const override {
    return int64_t{channels()} * (inputs() + outputs()) +
           2 * wide_.table_bytes();
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    std::vector<uint8_t> weights = PanelsOf(widening_);
    if (narrowing_ == nullptr) return {weights, wide_.Tables()};
    std::ranges::copy(PanelsOf(*narrowing_), std::back_inserter(weights));
    return {weights, wide_.Tables(), Narrow().Tables()};
  }

  std::string KernelName(int /*tile*/) const override {
    return absl::StrCat("int8_bottleneck", joined_.Suffix(),
                        narrowing_ == nullptr ? "" : "+conv");
  }

  ProgramSource Source(int /*tile*/) const override {
    SourceBuilder source;
    source.DefineWindow(widening_.shape);
    source.Define("RING", kRing);
    source.Define("THREADS", threads());
    source.Define("COLUMNS", kColumns);
    source.Define("TILE_DEPTH", kPanelDepth);
    source.Define("INPUTS", inputs());
    source.Define("CHANNELS", channels());
    source.Define("TABLE_PITCH", channels());
    source.Define("SLICE", slice());
    source.Define("OUTPUTS", outputs());
    DefineWgmmaSums(kColumns, source);
    source.DefineString("WIDEN",
                        WgmmaText(kColumns, widening_.input_type, true));
    DefineFlags("WIDE_FLAGS", wide_.terms(), source);
    joined_.Define(/*table_bytes=*/0, source);
    if (narrowing_ != nullptr) {
      source.DefineString("NARROW",
                          WgmmaText(kColumns, narrowing_->input_type, true));
      DefineFlags("OUTPUT_FLAGS", Narrow().terms(), source);
    }
    return source.Finish(
        {kTermsSource, kPtxSource, kRequantizeSource, kJoinedLayersSource,
         kWgmmaSource, kPanelsSource, kBottleneckSource},
        /*needs_sm90a=*/true);
  }

  Launch LaunchOfRun(int /*tile*/, std::span<const Geometry> geometries,
                     int64_t batch) const override {
    const Geometry& geometry = geometries.front();
    const int64_t pixels = batch * geometry.output.pixels();
    // A team has a work group for each slice.
    const int64_t teams = std::clamp<int64_t>(compute_units_ / slices_, 1,
                                              CeilDiv(pixels, kTilePixels));
    Launch launch = LinearLaunch(teams * slices_ * threads(), threads());
    if (narrowing_ != nullptr) AppendRange(Narrow().terms(), launch.scalars);
    Append({pixels, geometry.input.height, geometry.input.width},
           launch.scalars);
    AppendDivisor(geometry.output.pixels(), launch.scalars);
    AppendDivisor(geometry.output.width, launch.scalars);
    AppendRange(wide_.terms(), launch.scalars);
    joined_.AppendScalars(launch.scalars);
    return launch;
  }

 private:
  int inputs() const { return widening_.shape.input_channels(); }
  int channels() const { return widening_.shape.output_channels(); }
  int slice() const { return channels() / slices_; }
  int outputs() const {
    return narrowing_ == nullptr ? 0 : narrowing_->shape.output_channels();
  }
  Int8Output Narrow() const { return {*narrowing_, outputs()}; }

  // As many warpgroups as a compute unit has registers for.
  int threads() const {
    constexpr int kOtherRegisters = 88;
    const int registers = inputs() / 8 + outputs() / 2 + kOtherRegisters;
    return 128 *
           static_cast<int>(std::min<int64_t>(512 / RoundUp(registers, 8), 4));
  }

  // The weights, three tables, and each warp's ring of 16 rows.
  bool FitsLocalMemory() const {
    return int64_t{slice()} * (inputs() + outputs()) +
               int64_t{12} * (slice() + outputs()) +
               int64_t{threads()} / 2 * kBurstChannels * kRing <=
           kLocalBytes;
  }

  const Int8Conv& widening_;
  const Int8Output wide_;
  const int compute_units_;
  JoinedLayers joined_;
  const Int8Conv* narrowing_ = nullptr;
  int slices_ = 1;
};

}  // namespace

std::unique_ptr<Lowering> LowerBottleneck(const Layer& layer,
                                          const DeviceTraits& device) {
  const auto* const conv = std::get_if<Int8Conv>(&layer);
  if (!IsPanels(conv) || conv->shape.input_channels() > kMaxInputs ||
      conv->shape.output_channels() % kBurstChannels != 0)
    return nullptr;
  return std::make_unique<Bottleneck>(*conv, device.compute_units);
}

}  // namespace qconv::opencl::nvidia
