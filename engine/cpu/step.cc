#include "engine/cpu/step.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "base/integers.h"
#include "engine/cpu/axis.h"
#include "engine/cpu/conv_driver.h"
#include "engine/cpu/conv_tiling.h"
#include "engine/cpu/elementwise_steps.h"
#include "engine/cpu/movement_steps.h"
#include "engine/cpu/pixel_ranges.h"
#include "engine/cpu/reductions_steps.h"
#include "kernels/cpu/pack.h"
#include "kernels/cpu/relayout.h"
#include "kernels/reference/int8_conv.h"

namespace qconv::cpu {
namespace {

template <typename Conv>
class ConvStep : public Step {
 public:
  ConvStep(const Conv& layer, PackedConv packed)
      : layer_(layer), packed_(std::move(packed)) {}

  std::string_view kernel_name() const override { return packed_.kernel.name; }
  int64_t size_bytes() const override { return packed_.SizeBytes(); }
  int64_t depth() const override { return packed_.shape.depth(); }
  const uint8_t* FullBias(int64_t index) const override {
    if constexpr (requires { layer_.bias; }) {
      return reinterpret_cast<const uint8_t*>(layer_.bias.FullFor(index));
    }
    return nullptr;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Workers& workers) const override {
    const ConvTiling tiling(packed_, geometry, std::ssize(images),
                            workers.pool.size());
    if (packed_.form == PackedConv::Form::kDepthwise) {
      RunDepthwiseConv(packed_, tiling, images, workers);
    } else if (packed_.form == PackedConv::Form::kCells) {
      RunMatrixConv(packed_, tiling, images, workers);
    } else if (packed_.form == PackedConv::Form::kWinograd) {
      RunWinogradConv(packed_, tiling, images, workers);
    } else {
      RunDenseConv(packed_, tiling, images, workers);
    }
  }

 private:
  const Conv& layer_;
  const PackedConv packed_;
};

// It is so rare that the reference serves.
class WideSumsStep : public Step {
 public:
  explicit WideSumsStep(const WideSums& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "wide_sums"; }

  const uint8_t* FullBias(int64_t index) const override {
    return reinterpret_cast<const uint8_t*>(layer_.bias.FullFor(index));
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Workers& workers) const override {
    ForEachPixelRange(
        geometry.output, images, workers,
        [&](const ImageBuffers& image, Interval pixels) {
          const int64_t first = pixels.first * geometry.output.channels;
          const auto* bias = reinterpret_cast<const int64_t*>(image.full_bias);
          reference::RunWideSums(
              layer_, pixels.size(), image.input + first * layer_.parts * 4,
              bias == nullptr ? nullptr : bias + first,
              image.output +
                  first * ElementBytes(layer_.requantization.output_type));
        });
  }

 private:
  const WideSums& layer_;
};

class RelayoutStep : public Step {
 public:
  explicit RelayoutStep(const Relayout& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "relayout"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Workers& workers) const override {
    if (layer_.type == DataType::kBit) {
      return workers.pool.Run(std::ssize(images), [&](int64_t i, int) {
        if (images[i].Cancelled()) return;
        RelayoutBits(layer_, geometry.input, images[i].input, images[i].output);
      });
    }
    ForEachPixelRange(geometry.input, images, workers,
                      [&](const ImageBuffers& image, Interval pixels) {
                        RelayoutPixels(layer_, geometry.input, pixels.first,
                                       pixels.end, image.input, image.output);
                      });
  }

 private:
  const Relayout& layer_;
};

class BinarizeStep : public Step {
 public:
  BinarizeStep(const Binarize& layer, const KernelSet& kernels)
      : layer_(layer), kernels_(kernels.elementwise) {}

  std::string_view kernel_name() const override { return "binarize"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Workers& workers) const override {
    const int64_t channels = geometry.input.channels;
    ForEachPixelRange(
        geometry.input, images, workers,
        [&](const ImageBuffers& image, Interval pixels) {
          kernels_.binarize(
              layer_, pixels.size(), channels,
              image.input +
                  pixels.first * PixelBytes(layer_.input_type, channels),
              image.output +
                  pixels.first * PixelBytes(DataType::kBit, channels));
        });
  }

 private:
  const Binarize& layer_;
  const ElementwiseKernels kernels_;
};

// A Quantize or a Dequantize.
class ScalingStep : public Step {
 public:
  template <typename Layer>
  ScalingStep(const Layer& layer, const KernelSet& kernels)
      : kernels_(kernels.elementwise),
        job_{.input_type = layer.input_type,
             .output_type = layer.output_type,
             .period = RoundUp(kMaxBlockChannels, std::ssize(layer.scales))} {
    for (int64_t i = 0; i < job_.period + kMaxBlockChannels; ++i) {
      scales_.push_back(layer.scales[i % layer.scales.size()]);
      zero_points_.push_back(layer.zero_points[i % layer.scales.size()]);
    }
    job_.scales = scales_.data();
    job_.zero_points = zero_points_.data();
    if constexpr (std::is_same_v<Layer, Quantize>) {
      job_.multiplies = layer.multiplies;
      job_.ties_away = layer.ties_away;
      job_.min = layer.min;
      job_.max = layer.max;
    }
  }

  std::string_view kernel_name() const override {
    return IsFloat(job_.input_type) ? "quantize" : "dequantize";
  }
  int64_t size_bytes() const override { return std::ssize(scales_) * 8; }
  int64_t depth() const override { return 1; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Workers& workers) const override {
    const int64_t channels = geometry.input.channels;
    ForEachPixelRange(
        geometry.input, images, workers,
        [&](const ImageBuffers& image, Interval pixels) {
          ScalingJob job = job_;
          job.input =
              image.input + pixels.first * PixelBytes(job.input_type, channels);
          job.output = image.output +
                       pixels.first * PixelBytes(job.output_type, channels);
          job.count = pixels.size() * channels;
          kernels_.scale(job);
        });
  }

 private:
  const ElementwiseKernels kernels_;
  ScalingJob job_;
  AlignedVector<float> scales_;
  AlignedVector<int32_t> zero_points_;
};

struct StepMaker {
  template <typename Other>
  std::unique_ptr<Step> operator()(const Other& layer) const {
    return MakeStep(layer, kernels.vectors);
  }

  template <typename Conv>
    requires requires(const Conv& layer) { layer.weights; }
  std::unique_ptr<Step> operator()(const Conv& layer) const {
    std::optional<PackedConv> packed = Pack(layer, kernels, max_bytes);
    if (!packed.has_value()) return nullptr;
    return std::make_unique<ConvStep<Conv>>(layer, *std::move(packed));
  }

  std::unique_ptr<Step> operator()(const WideSums& layer) const {
    return std::make_unique<WideSumsStep>(layer);
  }
  std::unique_ptr<Step> operator()(const Binarize& layer) const {
    return std::make_unique<BinarizeStep>(layer, kernels);
  }

  std::unique_ptr<Step> operator()(const Quantize& layer) const {
    return std::make_unique<ScalingStep>(layer, kernels);
  }

  std::unique_ptr<Step> operator()(const Dequantize& layer) const {
    return std::make_unique<ScalingStep>(layer, kernels);
  }

  std::unique_ptr<Step> operator()(const Relayout& layer) const {
    return std::make_unique<RelayoutStep>(layer);
  }

  const KernelSet& kernels;
  int64_t max_bytes;
};

}  // namespace

std::unique_ptr<Step> Step::Create(const Layer& layer, const KernelSet& kernels,
                                   int64_t max_bytes) {
  return std::visit(StepMaker{kernels, max_bytes}, layer);
}

}  // namespace qconv::cpu
