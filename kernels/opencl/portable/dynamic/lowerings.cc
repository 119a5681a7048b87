#include "kernels/opencl/portable/dynamic/lowerings.h"

#include <cstdint>
#include <span>
#include <vector>

#include "base/integers.h"
#include "kernels/opencl/portable/dynamic/sources.h"
#include "kernels/opencl/portable/elementwise/lowerings.h"
#include "kernels/opencl/portable/plain_lowering.h"
#include "kernels/opencl/portable/program.h"
#include "kernels/opencl/portable/settings.h"

namespace qconv::opencl::portable {
namespace {

using Rule = DynamicQuantization;

// A work group for each pixel of the output, which sums up `each` floats.
Launch RangeLaunch(const Geometry& geometry, int64_t batch, int64_t each) {
  const int64_t parts = geometry.output.pixels();
  return LinearLaunch(batch * parts * kWorkItems, kWorkItems,
                      {geometry.input.elements(), parts, each});
}

std::vector<Define> DefinesOf(Rule rule) {
  return {{"CHOOSES", rule != Rule::kNone},
          {"ONNXRUNTIME", rule == Rule::kOnnxRuntime},
          {"SYMMETRIC", rule == Rule::kLiteRtSymmetric}};
}

int ClaimFunction(std::span<const Follower> followers, PlainKernel& kernel) {
  const auto* const unary = FirstAs<Unary>(followers);
  if (unary == nullptr || unary->takes_sign ||
      unary->output_type != DataType::kFloat32) {
    return 0;
  }
  kernel.name = "scale_sums+unary";
  EndWithFunction(*unary, kernel);
  return 1;
}

}  // namespace

std::unique_ptr<Lowering> Lower(const Extremes& /*layer*/,
                                const DeviceTraits& device) {
  const auto launch = [](const Geometry& geometry, int64_t batch) {
    return RangeLaunch(geometry, batch,
                       Extremes::PartElements(geometry.input.elements()));
  };
  return LowerPlain({.name = "extremes",
                     .needs = Needs::kExactFloats,
                     .defines = DefinesOf(Rule::kNone),
                     .files = {kRangesCl},
                     .launch = launch},
                    device);
}

std::unique_ptr<Lowering> Lower(const ChooseScale& layer,
                                const DeviceTraits& device) {
  const auto launch = [](const Geometry& geometry, int64_t batch) {
    return RangeLaunch(geometry, batch,
                       geometry.input.elements() / geometry.output.pixels());
  };
  const bool asymmetric = layer.rule >= Rule::kLiteRtAsymmetric;
  return LowerPlain(
      {.name = "choose_scale",
       .needs = asymmetric ? Needs::kDoubles : Needs::kExactFloats,
       .defines = DefinesOf(layer.rule),
       .files = {kRangesCl},
       .launch = launch},
      device);
}

std::unique_ptr<Lowering> Lower(const QuantizeByScale& layer,
                                const DeviceTraits& device) {
  const auto launch = [](const Geometry& geometry, int64_t batch) {
    // A pixel with a scale of its own, which is never padded, counts as an
    // image.
    const int64_t scales = geometry.other_inputs[0].pixels();
    const ImageShape pixel = {1, 1, geometry.input.channels};
    const ImageShape& input = scales > 1 ? pixel : geometry.input;
    const ImageShape& output = scales > 1 ? pixel : geometry.output;
    const int64_t length = output.width * pixel.channels;
    const int64_t octets =
        batch * scales * output.height * CeilDiv(length, kLanes);
    return LinearLaunch(octets, kWorkItems,
                        {octets, geometry.pad_top, input.height, output.height,
                         geometry.pad_left * pixel.channels,
                         input.width * pixel.channels, length});
  };
  return LowerPlain({.name = "quantize_by_scale",
                     .needs = Needs::kExactFloats,
                     .allows_large_groups = true,
                     .defines = DefinesOf(layer.rule),
                     .files = {kQuantizeByScaleCl},
                     .launch = launch},
                    device);
}

std::unique_ptr<Lowering> Lower(const ScaleSums& layer,
                                const DeviceTraits& device) {
  const auto launch = [&layer](const Geometry& geometry, int64_t batch) {
    const ImageShape& output = geometry.output;
    const int64_t octets =
        batch * output.pixels() * CeilDiv(output.channels, kLanes);
    return LinearLaunch(octets, kWorkItems,
                        {octets, output.channels,
                         output.pixels() / geometry.other_inputs[0].pixels(),
                         layer.chained, static_cast<int>(layer.activation)});
  };
  return LowerPlain(
      {.name = "scale_sums",
       .needs = Needs::kExactFloats,
       .allows_large_groups = true,
       .files = {kScaleSumsCl},
       .constants = {ViewOf(layer.weight_sums), ViewOf(layer.weight_scales),
                     ViewOf(layer.bias)},
       .launch = launch,
       .claim = ClaimFunction},
      device);
}

}  // namespace qconv::opencl::portable
