#include "engine/cpu/drivers/dynamic.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <span>
#include <string_view>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/pixel_ranges.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/dynamic/kernels.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

ChosenScale ScaleFor(DynamicQuantization rule, FloatRange range) {
  using Limits = std::numeric_limits<float>;
  const float below = std::min(0 - range.low, Limits::max());
  const float above = std::min(range.high, Limits::max());
  ChosenScale chosen = {
      .scale = 1, .inverse = 1, .zero_point = 128, .unused = 0};
  if (rule == DynamicQuantization::kLiteRtSymmetric) {
    const float reach = std::max(below, above);
    if (reach / 127 < Limits::min()) return chosen;
    chosen.scale = reach / 127;
    chosen.inverse = 127 / reach;
    return chosen;
  }
  if (rule == DynamicQuantization::kOnnxRuntime) {
    const float step = (above + below) / 255;
    chosen.zero_point = 0;
    if (step < Limits::min()) return chosen;
    chosen.scale = step;
    chosen.zero_point = std::nearbyint(std::min(below / step, 255.F));
  } else {
    const double step = double{above + below} / 255;
    if (static_cast<float>(step) < Limits::min()) return chosen;
    chosen.scale = static_cast<float>(step);
    const bool from_below = 128 + below / step < 127 + above / step;
    chosen.zero_point += static_cast<float>(
        std::round(from_below ? below / step - 128 : 127 - above / step));
  }
  chosen.inverse = 1 / chosen.scale;
  return chosen;
}

// Calls `function(image, pixels, chosen)` in parallel, on ranges of the output
// that share the scale in the second input.
template <typename Function>
void ForEachScale(const Geometry& geometry,
                  std::span<const ImageBuffers> images, Team team,
                  Function function) {
  ForEachPixelRange(
      geometry.output, images, team,
      [&](const ImageBuffers& image, Interval pixels) {
        const uint8_t* const scales = image.other_inputs[0].data;
        if (geometry.other_inputs[0].pixels() == 1)
          return function(image, pixels, Load<ChosenScale>(scales));
        for (int64_t p = pixels.first; p < pixels.end; ++p) {
          function(image, {p, p + 1},
                   Load<ChosenScale>(scales + p * sizeof(ChosenScale)));
        }
      });
}

template <typename Kind>
class DynamicDriver : public Driver {
 public:
  DynamicDriver(const Kind& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<DynamicKernels>(vectors)) {}

 protected:
  const Kind& layer_;
  const DynamicKernels kernels_;
};

class ExtremesDriver : public DynamicDriver<Extremes> {
 public:
  using DynamicDriver::DynamicDriver;

  std::string_view kernel_name() const override { return "extremes"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t elements = geometry.input.elements();
    const int64_t each = Extremes::PartElements(elements);
    ForEachPixelRange(
        {1, geometry.output.width, each}, images, team,
        [&](const ImageBuffers& image, Interval parts) {
          for (int64_t part = parts.first; part < parts.end; ++part) {
            Store(kernels_.find_range(image.input.data + part * each * 4,
                                      std::min(each, elements - part * each)),
                  image.output.data + part * sizeof(FloatRange));
          }
        });
  }
};

class ChooseScaleDriver : public DynamicDriver<ChooseScale> {
 public:
  using DynamicDriver::DynamicDriver;

  std::string_view kernel_name() const override { return "choose_scale"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t count = geometry.output.pixels();
    const int64_t each = geometry.input.elements() / count;
    ForEachPixelRange(
        {1, count, each}, images, team,
        [&](const ImageBuffers& image, Interval pixels) {
          for (int64_t p = pixels.first; p < pixels.end; ++p) {
            Store(ScaleFor(layer_.rule,
                           kernels_.find_range(image.input.data + p * each * 4,
                                               each)),
                  image.output.data + p * sizeof(ChosenScale));
          }
        });
  }
};

class QuantizeByScaleDriver : public DynamicDriver<QuantizeByScale> {
 public:
  using DynamicDriver::DynamicDriver;

  std::string_view kernel_name() const override { return "quantize_by_scale"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t width = geometry.output.width;
    ForEachScale(
        geometry, images, team,
        [&](const ImageBuffers& image, Interval pixels, ChosenScale chosen) {
          for (int64_t y = pixels.first / width; y * width < pixels.end; ++y) {
            const Interval columns = {pixels.first - y * width,
                                      pixels.end - y * width};
            WriteRow(geometry, image, y, columns.Intersect({0, width}), chosen);
          }
        });
  }

 private:
  void WriteRow(const Geometry& geometry, const ImageBuffers& image, int64_t y,
                Interval columns, ChosenScale chosen) const {
    const ImageShape& in = geometry.input;
    uint8_t* const row =
        image.output.data + y * geometry.output.width * in.channels;
    const auto pad = [&](int64_t first, int64_t end) {
      std::memset(row + first * in.channels,
                  static_cast<int>(chosen.zero_point),
                  (end - first) * in.channels);
    };
    y -= geometry.pad_top;
    const Interval inside =
        columns.Intersect({geometry.pad_left, geometry.pad_left + in.width});
    if (y < 0 || y >= in.height || inside.size() <= 0)
      return pad(columns.first, columns.end);
    pad(columns.first, inside.first);
    const int64_t from = y * in.width + inside.first - geometry.pad_left;
    kernels_.quantize(
        layer_.rule, chosen, image.input.data + from * in.channels * 4,
        inside.size() * in.channels, row + inside.first * in.channels);
    pad(inside.end, columns.end);
  }
};

class ScaleSumsDriver : public DynamicDriver<ScaleSums> {
 public:
  using DynamicDriver::DynamicDriver;

  std::string_view kernel_name() const override { return "scale_sums"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t channels = geometry.output.channels;
    ForEachScale(
        geometry, images, team,
        [&](const ImageBuffers& image, Interval pixels, ChosenScale chosen) {
          kernels_.scale_sums(
              {.layer = &layer_,
               .weight_sums = layer_.weight_sums.data(),
               .weight_scales = layer_.weight_scales.data(),
               .bias = layer_.bias.data(),
               .chosen = chosen,
               .input = image.input.data + pixels.first * channels * 4,
               .output = image.output.data + pixels.first * channels * 4,
               .pixels = pixels.size(),
               .channels = static_cast<int>(channels)});
        });
  }
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(const Extremes& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<ExtremesDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const ChooseScale& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<ChooseScaleDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const QuantizeByScale& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<QuantizeByScaleDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const ScaleSums& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<ScaleSumsDriver>(layer, kernels.vectors);
}

}  // namespace qconv::cpu
