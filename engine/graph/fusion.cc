#include "engine/graph/fusion.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <ranges>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/limits.h"
#include "engine/graph/wide_sums.h"

namespace qconv {
namespace {

// Null unless `layer` is a convolution.
ConvShape* ShapeOf(Layer& layer) {
  return std::visit(
      [](auto& kind) -> ConvShape* {
        if constexpr (requires { kind.weights; }) return &kind.shape;
        return nullptr;
      },
      layer);
}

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
  ConvShape* const shape = ShapeOf(conv);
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

// Narrows `range` to have the effect of `table`, if that is only a clamp on it.
bool AbsorbClamp(const Lookup& table, OutputRange& range) {
  if (table.input_type != table.output_type) return false;
  const auto at = [&](int value) -> int {
    const uint8_t entry = table.entries[static_cast<uint8_t>(value)];
    return table.output_type == DataType::kInt8 ? static_cast<int8_t>(entry)
                                                : entry;
  };
  const int min = at(range.min);
  const int max = at(range.max);
  if (min < range.min || max > range.max || min > max) return false;
  for (int value = range.min; value <= range.max; ++value) {
    if (at(value) != std::clamp(value, min, max)) return false;
  }
  range.min = min;
  range.max = max;
  return true;
}

// Makes `layer` apply `next` to its output, if it can.
bool AbsorbActivation(const Layer& next, Layer& layer) {
  if (const auto* table = std::get_if<Lookup>(&next)) {
    if (auto* conv = std::get_if<Int8Conv>(&layer)) {
      return AbsorbClamp(*table, conv->requantization.range);
    }
    if (auto* pair = std::get_if<Elementwise>(&layer))
      return AbsorbClamp(*table, pair->range);
    auto* first = std::get_if<Lookup>(&layer);
    if (first == nullptr) return false;
    for (uint8_t& entry : first->entries) entry = table->entries[entry];
    first->output_type = table->output_type;
    return true;
  }
  const auto* unary = std::get_if<Unary>(&next);
  auto* conv = std::get_if<FloatConv>(&layer);
  // A FLOAT16 output is rounded before a separate activation sees it.
  if (unary == nullptr || conv == nullptr ||
      conv->activation != Activation::kNone ||
      conv->output_type != DataType::kFloat32 || unary->min != Unary().min ||
      unary->max != Unary().max) {
    return false;
  }
  conv->activation = unary->activation;
  return true;
}

void Narrow(GraphNode& node) {
  const auto* sums = std::get_if<WideSums>(&node.layer);
  if (sums == nullptr) return;
  std::optional<Int8Conv> conv =
      NarrowSums(std::get<Int8Conv>(node.preparations.front().layer), *sums);
  if (!conv) return;
  node.layer = *std::move(conv);
  node.preparations.clear();
}

class Fuser {
 public:
  explicit Fuser(Graph& graph) : graph_(graph) {}

  void Run() {
    for (GraphNode& node : graph_.nodes) Narrow(node);
    Index();
    for (GraphNode& node : graph_.nodes) FoldPadding(node);
    DropUnread();
    for (GraphNode& node : graph_.nodes) FoldActivation(node);
    DropUnread();
    JoinFollowers();
  }

 private:
  static constexpr int kNone = -1;

  void Index() {
    producers_.assign(graph_.tensors.size(), nullptr);
    readers_.assign(graph_.tensors.size(), 0);
    for (const int output : graph_.outputs) ++readers_[output];
    for (GraphNode& node : std::views::reverse(graph_.nodes)) {
      if (node.output == kNone || readers_[node.output] == 0) continue;
      producers_[node.output] = &node;
      for (const int input : node.inputs) ++readers_[input];
    }
  }

  void DropUnread() {
    Index();
    std::erase_if(graph_.nodes, [&](const GraphNode& node) {
      return node.output == kNone || readers_[node.output] == 0;
    });
    Index();
  }

  // The node that writes `tensor`, if only one reads it.
  GraphNode* SoleSource(int tensor) const {
    return readers_[tensor] == 1 ? producers_[tensor] : nullptr;
  }

  void FoldPadding(GraphNode& conv) {
    const GraphNode* const pad = producers_[conv.inputs.front()];
    if (pad == nullptr || !pad->preparations.empty() ||
        !conv.preparations.empty())
      return;
    const auto* padding = std::get_if<Padding>(&pad->layer);
    const TensorInfo& padded = graph_.tensors[pad->output];
    if (padding == nullptr || padded.shape.size() != 4 ||
        !AbsorbPadding(*padding, padded, conv.layer))
      return;
    conv.inputs = pad->inputs;
    conv.computes.insert(conv.computes.begin(), pad->output);
  }

  void FoldActivation(GraphNode& node) {
    GraphNode* const source = SoleSource(node.inputs.front());
    if (source == nullptr || !node.preparations.empty() ||
        !AbsorbActivation(node.layer, source->layer))
      return;
    source->output = node.output;
    source->computes.push_back(node.output);
    producers_[std::exchange(node.output, kNone)] = source;
  }

  // The convolution whose output `node` could replace element by element.
  GraphNode* LeaderOf(const GraphNode& node) const {
    const TensorInfo& output = graph_.tensors[node.output];
    const bool pairs = std::holds_alternative<Elementwise>(node.layer) &&
                       node.inputs.size() == 2 &&
                       std::ranges::all_of(node.inputs, [&](int input) {
                         return DimensionsOf(graph_.tensors[input]).image ==
                                DimensionsOf(output).image;
                       });
    if (!node.preparations.empty() ||
        (!pairs && !std::holds_alternative<Lookup>(node.layer)))
      return nullptr;
    GraphNode* leader = nullptr;
    for (const int input : node.inputs) {
      GraphNode* const source = SoleSource(input);
      // The later one moves least.
      if (source != nullptr && ShapeOf(source->layer) != nullptr)
        leader = std::max(leader, source);
    }
    return leader;
  }

  // Moves each leader down to its follower, whose other operand is then ready.
  void JoinFollowers() {
    std::vector<GraphNode*> order;
    for (GraphNode& node : graph_.nodes) {
      if (GraphNode* const leader = LeaderOf(node)) {
        std::erase(order, leader);
        order.push_back(leader);
        node.joins_previous = true;
      }
      order.push_back(&node);
    }
    std::vector<GraphNode> nodes;
    nodes.reserve(order.size());
    for (GraphNode* node : order) nodes.push_back(std::move(*node));
    graph_.nodes = std::move(nodes);
  }

  Graph& graph_;
  // Per tensor, among the nodes that an output depends on.
  std::vector<GraphNode*> producers_;
  std::vector<int> readers_;
};

}  // namespace

void FuseNodes(Graph& graph) { Fuser(graph).Run(); }

}  // namespace qconv
