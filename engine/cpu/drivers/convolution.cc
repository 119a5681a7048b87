#include "engine/cpu/drivers/convolution.h"

#include <iterator>
#include <variant>
#include <vector>

#include "engine/cpu/conv/conv_tasks.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "kernels/layers/conv.h"

namespace qconv::cpu {
namespace {

// Null if the layer has none.
const uint8_t* FullBias(const Layer& layer, int64_t image_index) {
  return std::visit(
      [&]<typename Kind>(const Kind& kind) -> const uint8_t* {
        if constexpr (Biased<Kind>) {
          return reinterpret_cast<const uint8_t*>(
              kind.bias.FullFor(image_index));
        }
        return nullptr;
      },
      layer);
}

}  // namespace

ViewSupport ConvDriver::view_support() const {
  const bool bits = packed_.input_type == DataType::kBit;
  // A matrix unit's taps are copied side by side, a full bias lies as a dense
  // output does, and a stream writes whole cache lines.
  return {.reads = !bits && packed_.tap_group.columns == 1,
          .writes = packed_.epilogue.output_type != DataType::kBit &&
                    FullBiasOf(layer_).count == 0 &&
                    packed_.stream_weights.empty()};
}

void ConvDriver::Run(const Geometry& geometry,
                     std::span<const ImageBuffers> images, Team team) const {
  std::vector<ImageBuffers> biased;
  if (FullBiasOf(layer_).count > 0) {
    biased.assign(images.begin(), images.end());
    for (ImageBuffers& image : biased)
      image.full_bias = FullBias(layer_, image.index);
    images = biased;
  }
  const ConvTiling tiling(packed_, geometry, std::ssize(images), team.size());
  switch (packed_.form) {
    case PackedConv::Form::kDepthwise:
      return RunDepthwiseConv(packed_, tiling, images, team);
    case PackedConv::Form::kTapGroups:
      return RunMatrixConv(packed_, tiling, images, team);
    case PackedConv::Form::kWinograd:
      return RunWinogradConv(packed_, tiling, images, team);
    case PackedConv::Form::kDense:
    case PackedConv::Form::kDenseRows:
    case PackedConv::Form::kSmallGroups:
      return RunDenseConv(packed_, tiling, images, team);
  }
}

bool ConvDriver::RunsRows(const Geometry& geometry) const {
  const int64_t last = geometry.output.height - 1;
  return FullBiasOf(layer_).count == 0 &&
         InputRows(geometry, {0, 1}).size() > 0 &&
         InputRows(geometry, {last, last + 1}).size() > 0;
}

Interval ConvDriver::InputRows(const Geometry& geometry, Interval rows) const {
  const WindowAxis& y = packed_.shape.y;
  return Interval{rows.first * y.stride - geometry.pad_top,
                  (rows.end - 1) * y.stride - geometry.pad_top + y.span()}
      .Intersect({0, geometry.input.height});
}

void ConvDriver::RunRows(const Geometry& geometry, Interval rows,
                         const ImageBuffers& image, Scratch& scratch) const {
  const Interval inputs = InputRows(geometry, rows);
  Geometry band = geometry;
  band.input.height = inputs.size();
  band.output.height = rows.size();
  band.pad_top +=
      static_cast<int>(inputs.first - rows.first * packed_.shape.y.stride);
  Run(band, {&image, 1}, Team(scratch));
}

}  // namespace qconv::cpu
