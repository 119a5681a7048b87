#include "engine/cpu/drivers/conversions.h"

#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/pixel_ranges.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/conversions/relayout.h"
#include "kernels/cpu/movement/shuffle.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"
#include "kernels/reference/int8_conv.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

// The layer is so rare that the reference's loop serves, on every thread.
class WideSumsDriver : public PixelwiseDriver {
 public:
  explicit WideSumsDriver(const WideSums& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "wide_sums"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    ForEachPixelRange(
        geometry.output, images, team,
        [&](const ImageBuffers& image, Interval pixels) {
          const int64_t first = pixels.first * geometry.output.channels;
          const int64_t* bias = layer_.bias.FullFor(image.index);
          reference::RunWideSums(
              layer_, pixels.size(),
              image.input.data + first * layer_.parts * 4,
              bias == nullptr ? nullptr : bias + first,
              image.output.data +
                  first * ElementBytes(layer_.requantization.output_type));
        });
  }

 private:
  const WideSums& layer_;
};

class RelayoutDriver : public Driver {
 public:
  RelayoutDriver(const Relayout& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<ShuffleKernels>(vectors)) {}

  std::string_view kernel_name() const override { return "relayout"; }
  // A stripe of rows is no single part of an output in a client's layout.
  Striping StripingFor(const Geometry& /*geometry*/,
                       int /*stripes*/) const override {
    return layer_.type != DataType::kBit &&
                   layer_.direction == Relayout::Direction::kFromClient
               ? Striping::kReadsAnyRows
               : Striping::kNone;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    if (layer_.type == DataType::kBit) {
      return team.Run(std::ssize(images), [&](int64_t i, Scratch&) {
        if (images[i].Cancelled()) return;
        RelayoutBits(layer_, geometry.input, images[i].input.data,
                     images[i].output.data);
      });
    }
    ForEachPixelRange(geometry.input, images, team,
                      [&](const ImageBuffers& image, Interval pixels) {
                        RelayoutPixels(layer_, geometry.input, pixels.first,
                                       pixels.end, image.input.data,
                                       image.output.data, kernels_);
                      });
  }

 private:
  const Relayout& layer_;
  const ShuffleKernels kernels_;
};

class BinarizeDriver : public PixelwiseDriver {
 public:
  BinarizeDriver(const Binarize& layer, const KernelSet& kernels)
      : layer_(layer), kernels_(kernels.elementwise) {}

  std::string_view kernel_name() const override { return "binarize"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t channels = geometry.input.channels;
    ForEachPixelRange(
        geometry.input, images, team,
        [&](const ImageBuffers& image, Interval pixels) {
          kernels_.binarize(
              layer_, pixels.size(), channels,
              image.input.data +
                  pixels.first * PixelBytes(layer_.input_type, channels),
              image.output.data +
                  pixels.first * PixelBytes(DataType::kBit, channels));
        });
  }

 private:
  const Binarize& layer_;
  const ElementwiseKernels kernels_;
};

// A Quantize or a Dequantize.
class ScalingDriver : public PixelwiseDriver {
 public:
  template <typename Layer>
  ScalingDriver(const Layer& layer, const KernelSet& kernels)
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

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t channels = geometry.input.channels;
    ForEachPixelRange(
        geometry.input, images, team,
        [&](const ImageBuffers& image, Interval pixels) {
          ScalingJob job = job_;
          job.input = image.input.data +
                      pixels.first * PixelBytes(job.input_type, channels);
          job.output = image.output.data +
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

}  // namespace

std::unique_ptr<Driver> MakeDriver(const WideSums& layer,
                                   const KernelSet& /*kernels*/) {
  return std::make_unique<WideSumsDriver>(layer);
}

std::unique_ptr<Driver> MakeDriver(const Relayout& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<RelayoutDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const Binarize& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<BinarizeDriver>(layer, kernels);
}

std::unique_ptr<Driver> MakeDriver(const Quantize& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<ScalingDriver>(layer, kernels);
}

std::unique_ptr<Driver> MakeDriver(const Dequantize& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<ScalingDriver>(layer, kernels);
}

}  // namespace qconv::cpu
