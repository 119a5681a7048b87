#include "engine/graph/spec.h"

#include <cstdint>
#include <utility>

namespace qconv {

ModelSpec SingleLayerModel(const TensorInfo& input, LayerSpec layer) {
  ModelSpec spec;
  TensorInfo& declared = spec.inputs.emplace_back(input);
  declared.name = "input";
  if (input.shape.size() == 4) {
    const int64_t channels = DimensionsOf(input).image.channels;
    declared.shape =
        ShapeOf({kAnySize, {kAnySize, kAnySize, channels}}, input.layout);
  } else if (!input.shape.empty()) {
    declared.shape.front() = kAnySize;
  }
  spec.nodes.push_back({"", {"input"}, "output", std::move(layer)});
  spec.outputs = {"output"};
  return spec;
}

}  // namespace qconv
