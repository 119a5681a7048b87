#include <algorithm>
#include <cstdint>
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

namespace qconv::opencl::nvidia {
namespace {

constexpr int kThreads = 128;
constexpr int kWarpChannels = 32;
constexpr int kWarpStrips = 4;
constexpr int kSliceBytes = 32;
// A work item holds the weights of both layers in registers.
constexpr int kMaxInputs = 192;
constexpr int kMaxTaps = 5;
// Images are cut into bands until a compute unit has so many warps.
constexpr int64_t kWarpsPerUnit = 16;

bool IsSmallDepthwise(const ConvShape& shape) {
  const auto is_small = [&](const WindowAxis& axis) {
    return axis.taps <= kMaxTaps && axis.dilation == 1 && axis.stride <= 2 &&
           MostPadding(axis, shape.auto_pad) <= kMaxTaps;
  };
  return shape.one_channel_per_group() && is_small(shape.y) &&
         is_small(shape.x);
}

class ExpandDepthwise : public Lowering {
 public:
  ExpandDepthwise(const Int8Conv& pointwise, int compute_units)
      : pointwise_(pointwise),
        channels_(pointwise.shape.output_channels()),
        pitch_(RoundUp(channels_, kWarpChannels)),
        middle_(pointwise, pitch_),
        compute_units_(compute_units) {}

  int Claim(std::span<const Follower> followers) override {
    middle_joined_ = JoinedLayers::Claim(followers, /*takes_pair=*/false);
    followers = followers.subspan(middle_joined_.count());
    depthwise_ = FirstAs<Int8Conv>(followers);
    if (!IsPlain(depthwise_) || !IsSmallDepthwise(depthwise_->shape))
      return kDeclined;
    joined_ = JoinedLayers::Claim(followers.subspan(1), /*takes_pair=*/false);
    return middle_joined_.count() + 1 + joined_.count();
  }

  bool is_tuned_for_device() const override { return true; }

  int64_t constant_bytes() const override {
    return pointwise_bytes() + depthwise_bytes() + 2 * middle_.table_bytes();
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    return {PointwiseWeights(), middle_.Tables(middle_joined_),
            DepthwiseWeights(), Last().Tables(joined_)};
  }

  std::string KernelName(int /*tile*/) const override {
    return absl::StrCat("int8_expand_depthwise", joined_.Suffix());
  }

  ProgramSource Source(int /*tile*/) const override {
    SourceBuilder source;
    source.DefineWindow(depthwise_->shape);
    source.Define("THREADS", kThreads);
    source.Define("STRIP", strip());
    source.Define("INPUTS", inputs());
    source.Define("CHANNELS", channels_);
    source.Define("TABLE_PITCH", pitch_);
    source.DefineString("INPUT_TYPE", PtxType(pointwise_.input_type));
    DefineDotType(depthwise_->input_type, source);
    DefineFlags("MIDDLE_FLAGS", middle_.terms(), source);
    source.Define("MIDDLE_TABLE", middle_joined_.count());
    Last().Define(joined_, source);
    return source.Finish({kTermsSource, kPtxSource, kRequantizeSource,
                          kJoinedLayersSource, kDp4aSource,
                          kExpandDepthwiseSource});
  }

  Launch LaunchOfRun(int /*tile*/, std::span<const Geometry> geometries,
                     int64_t batch) const override {
    const Geometry& geometry = geometries[1 + middle_joined_.count()];
    const ImageShape& output = geometry.output;
    const int64_t strips = CeilDiv(output.width, strip());
    const auto warps = [&](int64_t bands) {
      return CeilDiv(batch * strips * bands, kWarpStrips) *
             (pitch_ / kWarpChannels);
    };
    const int64_t wanted_bands =
        CeilDiv(compute_units_ * kWarpsPerUnit, warps(1));
    // A step of the kernel takes two rows of its input.
    const int64_t band_rows = RoundUp(CeilDiv(output.height, wanted_bands),
                                      2 / depthwise_->shape.y.stride);
    const int64_t bands = CeilDiv(output.height, band_rows);
    Launch launch = LinearLaunch(warps(bands) * 32, kThreads);
    Append({batch * strips * bands, geometry.input.height, geometry.input.width,
            output.height, output.width, geometry.pad_top, geometry.pad_left,
            band_rows},
           launch.scalars);
    AppendDivisor(strips, launch.scalars);
    AppendDivisor(bands, launch.scalars);
    AppendRange(middle_.terms(), launch.scalars);
    Last().AppendScalars(joined_, launch.scalars);
    return launch;
  }

 private:
  Int8Output Last() const { return {*depthwise_, pitch_}; }
  int inputs() const { return pointwise_.shape.input_channels(); }
  int64_t slices() const { return CeilDiv(inputs(), kSliceBytes); }

  // A wider strip computes fewer columns twice, and needs more registers.
  int strip() const {
    const WindowAxis& x = depthwise_->shape.x;
    return x.stride == 1 || x.taps <= 3 ? 7 : 4;
  }

  int64_t pointwise_bytes() const { return pitch_ * slices() * kSliceBytes; }

  int64_t depthwise_bytes() const {
    const ConvShape& shape = depthwise_->shape;
    return RoundUp(shape.y.taps, 4) * shape.x.taps * pitch_;
  }

  // Per warp's channels, slice of the depth and half of a quad, the left
  // operand of one instruction. Its odd registers hold the odd channel.
  std::vector<uint8_t> PointwiseWeights() const {
    std::vector<uint8_t> weights(pointwise_bytes());
    for (int channel = 0; channel < channels_; ++channel) {
      for (int input = 0; input < inputs(); ++input) {
        const int64_t operand =
            (channel / kWarpChannels * slices() + input / kSliceBytes) * 2 +
            channel % 4 / 2;
        const int lane = channel % kWarpChannels / 4 * 4 + input % 32 / 8;
        const int word = input % 8 / 4 * 2 + channel % 2;
        weights[((operand * 32 + lane) * 4 + word) * 4 + input % 4] =
            middle_.Weight(channel, input);
      }
    }
    return weights;
  }

  // [word][x][channel] words, whose bytes meet those of the kernel's taps.
  std::vector<uint8_t> DepthwiseWeights() const {
    const ConvShape& shape = depthwise_->shape;
    const Int8Output last = Last();
    std::vector<uint8_t> weights(depthwise_bytes());
    for (int channel = 0; channel < channels_; ++channel) {
      for (int tap = 0; tap < shape.taps(); ++tap) {
        const int age = shape.y.taps - 1 - tap / shape.x.taps;
        const int64_t word =
            (age / 4 * shape.x.taps + tap % shape.x.taps) * pitch_ + channel;
        weights[word * 4 + (age < 4 ? age : age - 2)] =
            last.Weight(channel, tap);
      }
    }
    return weights;
  }

  const Int8Conv& pointwise_;
  const int channels_;
  const int64_t pitch_;
  const Int8Output middle_;
  const int compute_units_;
  JoinedLayers middle_joined_;
  const Int8Conv* depthwise_ = nullptr;
  JoinedLayers joined_;
};

}  // namespace

std::unique_ptr<Lowering> LowerExpandDepthwise(const Layer& layer,
                                               const DeviceTraits& device) {
  const auto* const conv = std::get_if<Int8Conv>(&layer);
  if (conv == nullptr) return nullptr;
  const ConvShape& shape = conv->shape;
  if (shape.groups != 1 || !GemmLayout(shape, conv->input_type).pointwise ||
      shape.input_channels() % 8 != 0 || shape.input_channels() > kMaxInputs ||
      shape.output_channels() % 4 != 0 || !IsPlain(conv))
    return nullptr;
  return std::make_unique<ExpandDepthwise>(*conv, device.compute_units);
}

}  // namespace qconv::opencl::nvidia
