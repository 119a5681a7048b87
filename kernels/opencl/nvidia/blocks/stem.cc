#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "kernels/layers/algebra.h"
#include "kernels/layers/moderate_floats.h"
#include "kernels/layers/reductions.h"
#include "kernels/opencl/nvidia/gemm/gemm_layout.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/joined_layers.h"
#include "kernels/opencl/nvidia/lowerings.h"
#include "kernels/opencl/nvidia/source_builder.h"
#include "kernels/opencl/nvidia/sources.h"
#include "kernels/opencl/nvidia/wgmma.h"

namespace qconv::opencl::nvidia {
namespace {

constexpr int kThreads = 128;
constexpr int kMaxInputs = 4;
constexpr int kMaxColumns = 64;
// A work item holds a window's pixels in registers, and a warp its patch in
// local memory.
constexpr int kMaxTaps = 8;
constexpr int kMaxStride = 4;
constexpr int kConvRows = 14;

bool IsStem(const Int8Conv* layer) {
  if (!IsPlain(layer)) return false;
  const ConvShape& shape = layer->shape;
  const auto is_small = [&](const WindowAxis& axis) {
    return axis.taps <= kMaxTaps && axis.stride <= kMaxStride &&
           axis.dilation == 1 && MostPadding(axis, shape.auto_pad) <= kMaxTaps;
  };
  return shape.groups == 1 && shape.input_channels() <= kMaxInputs &&
         shape.output_channels() <= kMaxColumns &&
         shape.output_channels() % 8 == 0 && is_small(shape.y) &&
         is_small(shape.x);
}

bool DividesPlainly(const Quantize* layer) {
  return layer != nullptr && !layer->multiplies && !layer->ties_away &&
         std::ranges::all_of(layer->scales, IsModerateScale);
}

bool IsHalvingMax(const Pooling* pool) {
  // With such padding every window meets the image.
  const auto halves = [&](const WindowAxis& axis) {
    return axis.taps == pool->y.taps && axis.stride == 2 &&
           axis.dilation == 1 && MostPadding(axis, pool->auto_pad) < axis.taps;
  };
  return pool != nullptr && pool->reducer.method == Reducer::Method::kMax &&
         (pool->y.taps == 2 || pool->y.taps == 3) && halves(pool->y) &&
         halves(pool->x);
}

// Whether a larger sum never gives a smaller byte.
bool IsMonotone(const Int8Conv& layer) {
  const Requantization& output = layer.requantization;
  for (int channel = 0; channel < layer.shape.output_channels(); ++channel) {
    const bool rises = output.rounding == Rounding::kGemmlowp
                           ? output.multipliers[channel] >= 0
                           : output.scales[channel] >= 0;
    if (!rises || LargestSum(layer, channel) > INT32_MAX) return false;
  }
  return true;
}

class Stem : public Lowering {
 public:
  // One of the two is null.
  Stem(const Relayout* relayout, const Int8Conv* conv)
      : relayout_(relayout), conv_(conv) {}

  int Claim(std::span<const Follower> followers) override {
    if (relayout_ != nullptr) {
      if (relayout_->type == DataType::kFloat32) {
        quantize_ = FirstAs<Quantize>(followers);
        if (!DividesPlainly(quantize_)) return kDeclined;
        ++conv_index_;
      }
      conv_ = FirstAs<Int8Conv>(followers.subspan(conv_index_++));
      if (!IsStem(conv_)) return kDeclined;
    }
    followers = followers.subspan(conv_index_);
    const auto* const pool = FirstAs<Pooling>(followers);
    if (IsHalvingMax(pool) && IsMonotone(*conv_)) pool_ = pool;
    const int through = conv_index_ + (pool_ == nullptr ? 0 : 1);
    joined_ = JoinedLayers::Claim(followers.subspan(through - conv_index_),
                                  /*takes_pair=*/false);
    return through + joined_.count();
  }

  bool is_tuned_for_device() const override { return true; }

  int64_t constant_bytes() const override {
    return int64_t{columns()} * depth() + Output().table_bytes();
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    return {Weights(), Output().Tables(joined_), Quantization()};
  }

  std::string KernelName(int /*tile*/) const override {
    return absl::StrCat("int8_stem", pool_ == nullptr ? "" : "+max_pool",
                        joined_.Suffix());
  }

  ProgramSource Source(int /*tile*/) const override {
    SourceBuilder source;
    source.DefineWindow(conv_->shape);
    source.Define("THREADS", kThreads);
    source.Define("COLUMNS", columns());
    source.Define("TABLE_PITCH", columns());
    source.Define("TILE_DEPTH", kPanelDepth);
    source.Define("INPUTS", conv_->shape.input_channels());
    source.Define("CHANNELS", conv_->shape.output_channels());
    source.Define("PLANAR", relayout_ != nullptr);
    source.Define("QUANTIZES", quantize_ != nullptr);
    source.Define("SIGNED_INPUT", conv_->input_type == DataType::kInt8);
    source.Define("POOL", pool_ == nullptr ? 0 : pool_->y.taps);
    source.Define("BAND", band());
    DefineWgmmaSums(columns(), source);
    source.DefineString("WGMMA", WgmmaText(columns(), conv_->input_type, true));
    DefineFlags("OUTPUT_FLAGS", Terms(), source);
    joined_.Define(Output().table_bytes(), source);
    ProgramSource program = source.Finish(
        {kTermsSource, kPtxSource, kRequantizeSource, kJoinedLayersSource,
         kWgmmaSource, kPanelsSource, kStemSource},
        /*needs_sm90a=*/true);
    // Four work groups then share a compute unit.
    program.build_options += " -cl-nv-maxrregcount=128";
    return program;
  }

  Launch LaunchOfRun(int /*tile*/, std::span<const Geometry> geometries,
                     int64_t batch) const override {
    const Geometry& conv = geometries[conv_index_];
    const Geometry pool = pool_ == nullptr ? Geometry{conv.output, conv.output}
                                           : geometries[conv_index_ + 1];
    // As the kernel's STRIP.
    const int strip = pool_ == nullptr ? 16 : 10 - pool_->y.taps;
    const int64_t strips = CeilDiv(pool.output.width, strip);
    const int64_t bands = CeilDiv(pool.output.height, band());
    const int64_t warps = batch * bands * strips;
    Launch launch = LinearLaunch(warps * 32, kThreads);
    Append({warps, conv.input.height, conv.input.width, conv.pad_top,
            conv.pad_left, conv.output.height, conv.output.width, pool.pad_top,
            pool.pad_left, pool.output.height, pool.output.width},
           launch.scalars);
    AppendDivisor(strips, launch.scalars);
    AppendDivisor(bands, launch.scalars);
    launch.scalars.push_back(Output().padding());
    AppendRange(Terms(), launch.scalars);
    return launch;
  }

 private:
  int columns() const {
    return static_cast<int>(RoundUp(conv_->shape.output_channels(), 32));
  }
  // A row of taps is whole slots of four pixels.
  int row_pixels() const {
    return static_cast<int>(RoundUp(conv_->shape.x.taps, 4));
  }
  int depth() const {
    return static_cast<int>(RoundUp(
        int64_t{conv_->shape.y.taps} * row_pixels() * kMaxInputs, kPanelDepth));
  }
  int band() const {
    const ConvShape& shape = conv_->shape;
    const int area =
        static_cast<int>(CeilDiv(int64_t{shape.y.stride} * shape.x.stride, 4));
    return std::max(kConvRows / area / (pool_ == nullptr ? 1 : 2), 1);
  }
  Int8Output Output() const { return {*conv_, columns()}; }

  // With the pool's clamp too.
  OutputTerms Terms() const {
    OutputTerms terms = Output().terms();
    if (pool_ == nullptr) return terms;
    const OutputRange& range = pool_->reducer.range;
    terms.low = std::clamp(terms.low, range.min, range.max);
    terms.high = std::clamp(terms.high, range.min, range.max);
    terms.narrowed = terms.high - terms.low < 255;
    return terms;
  }

  std::vector<uint8_t> Weights() const {
    const ConvShape& shape = conv_->shape;
    const Int8Output output = Output();
    return PackPanels(
        columns(), columns(), depth(), [&](int channel, int index) {
          const int input = index % kMaxInputs;
          const int x = index / kMaxInputs % row_pixels();
          const int y = index / kMaxInputs / row_pixels();
          return channel < shape.output_channels() && y < shape.y.taps &&
                         x < shape.x.taps && input < shape.input_channels()
                     ? output.Weight(channel, (y * shape.x.taps + x) *
                                                      shape.input_channels() +
                                                  input)
                     : int8_t{0};
        });
  }

  // As the kernel's Picture has it.
  std::vector<uint8_t> Quantization() const {
    if (quantize_ == nullptr) return {0};
    std::vector<int32_t> words;
    for (int i = 0; i < conv_->shape.input_channels(); ++i) {
      const float scale = quantize_->scales[i];
      Append({std::bit_cast<int32_t>(scale), std::bit_cast<int32_t>(1 / scale),
              quantize_->zero_points[i], 0},
             words);
    }
    Append({quantize_->min, quantize_->max, 0, 0}, words);
    return BytesOf(words);
  }

  const Relayout* relayout_;
  const Quantize* quantize_ = nullptr;
  const Int8Conv* conv_;
  // Among the layers that it computes.
  int conv_index_ = 0;
  const Pooling* pool_ = nullptr;
  JoinedLayers joined_;
};

}  // namespace

std::unique_ptr<Lowering> LowerStem(const Layer& layer,
                                    const DeviceTraits& /*device*/) {
  const auto* const relayout = std::get_if<Relayout>(&layer);
  const auto* const conv = std::get_if<Int8Conv>(&layer);
  const bool planar = relayout != nullptr &&
                      relayout->direction == Relayout::Direction::kFromClient &&
                      relayout->layout == Layout::kNchw;
  if (!planar && !IsStem(conv)) return nullptr;
  return std::make_unique<Stem>(relayout, conv);
}

}  // namespace qconv::opencl::nvidia
