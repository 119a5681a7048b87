// The pass FoldPadding, of passes.h.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <variant>

#include "engine/graph/dataflow.h"
#include "engine/graph/graph.h"
#include "engine/passes/passes.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// What a binary convolution makes of the padding's value: -1 or 1.
int SignOf(const Padding& padding, int zero_point, bool zero_is_positive) {
  float value = 0;
  if (padding.type == DataType::kFloat32) {
    std::memcpy(&value, padding.value.data(), sizeof(value));
  } else if (padding.type == DataType::kFloat16) {
    _Float16 half = 0;
    std::memcpy(&half, padding.value.data(), sizeof(half));
    value = half;
  } else {
    const uint8_t byte = padding.value[0];
    value = static_cast<float>(
        (padding.type == DataType::kInt8 ? static_cast<int8_t>(byte) : byte) -
        zero_point);
  }
  return value > 0 || (zero_is_positive && value == 0) ? 1 : -1;
}

// Makes `conv` do the padding of its input, `input`, if its own is alike.
bool AbsorbPadding(const Padding& padding, const TensorInfo& input,
                   Layer& conv) {
  ConvShape* const shape = ConvShapeOf(conv);
  if (shape == nullptr || padding.type == DataType::kBit ||
      padding.before.channels != 0 || padding.after.channels != 0 ||
      shape->auto_pad == AutoPad::kSameUpper ||
      shape->auto_pad == AutoPad::kSameLower) {
    return false;
  }
  WindowAxis& y = shape->y;
  WindowAxis& x = shape->x;
  const std::array<int64_t, 4> pads = {
      y.pad_before + padding.before.height, y.pad_after + padding.after.height,
      x.pad_before + padding.before.width, x.pad_after + padding.after.width};
  if (std::ranges::max(pads) > kMaxWindowValue) return false;

  const int zero_point = input.quantization.zero_point();
  if (auto* binary = std::get_if<BinaryConv>(&conv)) {
    const int sign = SignOf(padding, zero_point, binary->zero_is_positive);
    const bool has_pads =
        std::max({y.pad_before, y.pad_after, x.pad_before, x.pad_after}) > 0;
    if (has_pads && binary->pad_value != sign) return false;
    binary->pad_value = sign;
  } else if (padding.value !=
             std::array<uint8_t, 4>{static_cast<uint8_t>(zero_point)}) {
    return false;
  }
  y.pad_before = static_cast<int>(pads[0]);
  y.pad_after = static_cast<int>(pads[1]);
  x.pad_before = static_cast<int>(pads[2]);
  x.pad_after = static_cast<int>(pads[3]);
  shape->auto_pad = AutoPad::kUnspecified;
  return true;
}

}  // namespace

void FoldPadding(Graph& graph) {
  const Dataflow flow = graph.Flow();
  for (GraphNode& conv : graph.nodes) {
    const int producer = flow.producer(conv.inputs.front());
    if (producer == Dataflow::kNone || !conv.preparations.empty()) continue;
    const GraphNode& pad = graph.nodes[producer];
    const auto* padding = std::get_if<Padding>(&pad.layer);
    const TensorInfo& padded = graph.tensors[pad.output];
    if (padding == nullptr || !pad.preparations.empty() ||
        padded.shape.size() != 4 ||
        !AbsorbPadding(*padding, padded, conv.layer)) {
      continue;
    }
    conv.inputs = pad.inputs;
    conv.computes.insert(conv.computes.begin(), pad.output);
  }
}

}  // namespace qconv
