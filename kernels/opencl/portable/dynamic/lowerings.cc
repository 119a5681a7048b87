#include "kernels/opencl/portable/dynamic/lowerings.h"

#include <cstdint>
#include <vector>

#include "base/integers.h"
#include "kernels/opencl/portable/dynamic/sources.h"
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

// A work item for each octet of the output. Its kernel's scalars begin with
// their number, the channels, and the pixels that share a scale.
Launch OctetLaunch(const Geometry& geometry, int64_t batch,
                   std::vector<int64_t> scalars) {
  const ImageShape& output = geometry.output;
  const int64_t octets =
      batch * output.pixels() * CeilDiv(output.channels, kLanes);
  scalars.insert(scalars.begin(),
                 {octets, output.channels,
                  output.pixels() / geometry.other_inputs[0].pixels()});
  return LinearLaunch(octets, kWorkItems, scalars);
}

std::vector<Define> DefinesOf(Rule rule) {
  return {{"CHOOSES", rule != Rule::kNone},
          {"ONNXRUNTIME", rule == Rule::kOnnxRuntime},
          {"SYMMETRIC", rule == Rule::kLiteRtSymmetric}};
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
    return OctetLaunch(
        geometry, batch,
        {geometry.pad_top, geometry.input.height, geometry.output.height,
         geometry.pad_left, geometry.input.width, geometry.output.width});
  };
  return LowerPlain({.name = "quantize_by_scale",
                     .needs = Needs::kExactFloats,
                     .defines = DefinesOf(layer.rule),
                     .files = {kQuantizeByScaleCl},
                     .launch = launch},
                    device);
}

std::unique_ptr<Lowering> Lower(const ScaleSums& layer,
                                const DeviceTraits& device) {
  const auto launch = [&layer](const Geometry& geometry, int64_t batch) {
    return OctetLaunch(geometry, batch,
                       {layer.chained, static_cast<int>(layer.activation)});
  };
  return LowerPlain(
      {.name = "scale_sums",
       .needs = Needs::kExactFloats,
       .files = {kScaleSumsCl},
       .constants = {ViewOf(layer.weight_sums), ViewOf(layer.weight_scales),
                     ViewOf(layer.bias)},
       .launch = launch},
      device);
}

}  // namespace qconv::opencl::portable
