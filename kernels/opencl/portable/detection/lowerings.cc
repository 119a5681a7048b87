#include "kernels/opencl/portable/detection/lowerings.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "kernels/opencl/portable/detection/sources.h"
#include "kernels/opencl/portable/plain_lowering.h"
#include "kernels/opencl/portable/program.h"

namespace qconv::opencl::portable {

std::unique_ptr<Lowering> Lower(const DecodeBoxes& layer,
                                const DeviceTraits& device) {
  const auto launch = [&layer](const Geometry& geometry, int64_t batch) {
    const ImageShape& output = geometry.output;
    const int64_t boxes = batch * output.pixels();
    std::vector<int64_t> scalars = {boxes, output.height, output.width,
                                    layer.background_classes,
                                    BitsOf(layer.min_score)};
    const auto add = [&](const DecodeBoxes::Operand& operand,
                         const ImageShape& shape) {
      scalars.insert(scalars.end(),
                     {shape.channels, static_cast<int>(operand.type),
                      operand.zero_point, BitsOf(operand.scale)});
    };
    add(layer.encodings, geometry.input);
    add(layer.scores, geometry.other_inputs[0]);
    return LinearLaunch(boxes, kWorkItems, scalars);
  };
  return LowerPlain(
      {.name = "decode_boxes",
       .needs = Needs::kDoubles,
       .defines = {{"PER_CLASS", layer.per_class}},
       .files = {kDecodeBoxesCl},
       .constants = {ViewOf(layer.anchors), ViewOf(layer.divisors)},
       .launch = launch},
      device);
}

std::unique_ptr<Lowering> Lower(const Suppression& layer,
                                const DeviceTraits& device) {
  // One group takes a whole list, so it is larger than others where it can be.
  const auto items = static_cast<int>(
      std::bit_floor<unsigned>(std::min(device.max_work_group_size, 1024)));
  const auto launch = [&layer, items](const Geometry& geometry, int64_t batch) {
    return LinearLaunch(
        batch * geometry.input.height * items, items,
        {geometry.input.width, layer.count, BitsOf(layer.max_overlap)});
  };
  return LowerPlain(
      {.name = "suppress_boxes",
       .needs = Needs::kExactFloats,
       .defines = {{"ITEMS", items}, {"MAX_BOXES", Suppression::kMaxBoxes}},
       .files = {kSuppressBoxesCl},
       .launch = launch},
      device);
}

}  // namespace qconv::opencl::portable
