#include "engine/cpu/drivers/convolution.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/integers.h"
#include "engine/cpu/conv/conv_tasks.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "kernels/cpu/conv/pack.h"
#include "kernels/cpu/conv/pack_winograd.h"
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

ConvDriver::ConvDriver(const Layer& layer, PackedConv packed,
                       const KernelSet& kernels, int64_t spare_bytes)
    : layer_(layer), packed_(std::move(packed)) {
  // Larger weights come from memory more slowly than the form saves.
  constexpr int64_t kMaxWideBytes = 6 << 20;
  // The layers after this one must still fit.
  constexpr int64_t kShareOfSpare = 16;
  const auto* const conv = std::get_if<Int8Conv>(&layer);
  if (conv == nullptr || !SuitsWinograd(*conv, kernels.wide_winograd)) return;
  PackedConv wide(conv->shape, kernels.wide_winograd,
                  conv->shape.group_outputs);
  if (wide.SizeBytes() <= std::min(kMaxWideBytes, spare_bytes / kShareOfSpare))
    empty_wide_ = std::move(wide);
}

bool ConvDriver::PrefersWide(const Geometry& geometry, int64_t images,
                             int threads) const {
  return empty_wide_ && CostOf3x3(*empty_wide_, geometry, images, threads) <
                            CostOf3x3(packed_, geometry, images, threads);
}

const PackedConv& ConvDriver::FormFor(const Geometry& geometry, int64_t images,
                                      int threads) const {
  if (!PrefersWide(geometry, images, threads)) return packed_;
  std::call_once(packs_wide_, [this] {
    wide_ =
        PackWinograd(std::get<Int8Conv>(layer_), empty_wide_.value().kernel);
  });
  return wide_.value();
}

std::string_view ConvDriver::KernelFor(const Geometry& geometry, int64_t images,
                                       int threads) const {
  return PrefersWide(geometry, images, threads)
             ? empty_wide_.value().kernel.name
             : kernel_name();
}

int64_t ConvDriver::size_bytes() const {
  return packed_.SizeBytes() + (empty_wide_ ? empty_wide_->SizeBytes() : 0);
}

ViewSupport ConvDriver::view_support() const {
  const bool bits = packed_.input_type == DataType::kBit;
  // A matrix unit's taps are copied side by side, a full bias lies as a dense
  // output does, and a stream writes whole cache lines.
  return {.reads = !bits && packed_.tap_group.columns == 1,
          .writes = packed_.epilogue.output_type != DataType::kBit &&
                    FullBiasOf(layer_).count == 0 &&
                    packed_.stream_weights.empty()};
}

double ConvDriver::Nanoseconds(const Geometry& geometry, int threads) const {
  constexpr double kProductsPerNanosecond = 6;
  constexpr double kOutputsPerNanosecond = 16;
  double products = static_cast<double>(geometry.output.pixels()) *
                    static_cast<double>(packed_.weight_bytes) /
                    static_cast<double>(packed_.vector_bytes()) / threads;
  if (empty_wide_) {
    products = std::min(CostOf3x3(*empty_wide_, geometry, 1, threads),
                        CostOf3x3(packed_, geometry, 1, threads)) *
               packed_.shape.group_inputs * packed_.shape.group_outputs /
               packed_.kernel.lanes;
  }
  return products / kProductsPerNanosecond +
         static_cast<double>(geometry.output.elements()) /
             kOutputsPerNanosecond / threads;
}

Striping ConvDriver::StripingFor(const Geometry& geometry, int stripes) const {
  // Stripes may be unequal, and each reads all the weights. In return the
  // threads do not meet, and the tensors stay in their caches. Fitted on Zen 5.
  constexpr double kSavedNanoseconds = 10000;
  constexpr double kWeightBytesPerNanosecond = 30;
  if (!RunsRows(geometry)) return Striping::kNone;
  const int64_t height = geometry.output.height;
  const Geometry largest = BandOf(geometry, {0, CeilDiv(height, stripes)});
  const PackedConv& conv =
      PrefersWide(largest, 1, 1) ? empty_wide_.value() : packed_;
  const double lost = Nanoseconds(largest, 1) - Nanoseconds(geometry, stripes) +
                      static_cast<double>(conv.weight_bytes) *
                          (1 - 1.0 / stripes) / kWeightBytesPerNanosecond;
  if (lost > kSavedNanoseconds) return Striping::kNone;
  for (Stripe stripe = {0, stripes}; stripe.index < stripes; ++stripe.index) {
    const Interval needed = InputRows(geometry, RowsOf(stripe, height));
    const Interval own = RowsOf(stripe, geometry.input.height);
    if (needed.first < own.first || needed.end > own.end)
      return Striping::kReadsAnyRows;
  }
  return Striping::kReadsOwnRows;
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
  const PackedConv& conv = FormFor(geometry, std::ssize(images), team.size());
  const ConvTiling tiling(conv, geometry, std::ssize(images), team.size());
  switch (conv.form) {
    case PackedConv::Form::kDepthwise:
      return RunDepthwiseConv(conv, tiling, images, team);
    case PackedConv::Form::kTapGroups:
      return RunMatrixConv(conv, tiling, images, team);
    case PackedConv::Form::kWinograd:
      return RunWinogradConv(conv, tiling, images, team);
    case PackedConv::Form::kDense:
    case PackedConv::Form::kDenseRows:
    case PackedConv::Form::kSmallGroups:
      return RunDenseConv(conv, tiling, images, team);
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

Geometry ConvDriver::BandOf(const Geometry& geometry, Interval rows) const {
  const Interval inputs = InputRows(geometry, rows);
  Geometry band = geometry;
  band.input.height = inputs.size();
  band.output.height = rows.size();
  band.pad_top +=
      static_cast<int>(inputs.first - rows.first * packed_.shape.y.stride);
  return band;
}

}  // namespace qconv::cpu
