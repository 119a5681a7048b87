// The pass MakeUnsigned, of passes.h.

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <variant>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/passes/passes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// What a layer allows.
enum class Freedom {
  kNone,
  // Its inputs and its output change together.
  kTogether,
  kEachSide,
};

// The layers that copy elements, and have nothing but a `type` to change.
template <typename Kind>
concept Mover = OneOf<Kind, StridedCopy, Concatenation, Resize>;

template <typename Kind>
Freedom FreedomOf(const Kind& layer) {
  bool together = Mover<Kind>;
  if constexpr (std::is_same_v<Kind, Pooling>) {
    together = layer.reducer.method == Reducer::Method::kMax;
  } else if constexpr (std::is_same_v<Kind, Elementwise>) {
    // These have zero points in a float, whose rounding would change.
    together = layer.constant.empty() &&
               layer.bytes.formula != Formula::kFusedSum &&
               layer.bytes.formula != Formula::kFloatProduct;
  }
  if (together) return Freedom::kTogether;
  return OneOf<Kind, Int8Conv, Lookup, Quantize, Dequantize>
             ? Freedom::kEachSide
             : Freedom::kNone;
}

template <typename... Values>
void Raise(DataType& type, Values&... values) {
  type = DataType::kUint8;
  ((values += 128), ...);
}

void Raise(DataType& type, OutputRange& range) {
  Raise(type, range.zero_point, range.min, range.max);
}

void Raise(DataType& type, std::vector<int32_t>& zero_points) {
  for (int32_t& zero_point : zero_points) Raise(type, zero_point);
}

template <typename Kind>
void RaiseInput(Kind& layer) {
  if constexpr (std::is_same_v<Kind, Int8Conv>) {
    Raise(layer.input_type, layer.input_zero_point);
  } else if constexpr (std::is_same_v<Kind, Lookup>) {
    Raise(layer.input_type);
    std::ranges::rotate(layer.entries, layer.entries.begin() + 128);
  } else if constexpr (std::is_same_v<Kind, Dequantize>) {
    Raise(layer.input_type, layer.zero_points);
  } else if constexpr (std::is_same_v<Kind, Elementwise>) {
    Raise(layer.type, layer.bytes.a_zero_point, layer.bytes.b_zero_point);
  } else if constexpr (std::is_same_v<Kind, Pooling>) {
    Raise(layer.reducer.type, layer.reducer.input_zero_point);
  }
}

template <typename Kind>
void RaiseOutput(Kind& layer) {
  if constexpr (std::is_same_v<Kind, Int8Conv>) {
    Raise(layer.requantization.output_type, layer.requantization.range);
  } else if constexpr (std::is_same_v<Kind, Lookup>) {
    Raise(layer.output_type);
    for (uint8_t& entry : layer.entries) entry ^= 128;
  } else if constexpr (std::is_same_v<Kind, Quantize>) {
    Raise(layer.output_type, layer.min, layer.max);
    Raise(layer.output_type, layer.zero_points);
  } else if constexpr (std::is_same_v<Kind, Elementwise>) {
    Raise(layer.type, layer.bytes.final_offset);
    Raise(layer.type, layer.range);
  } else if constexpr (std::is_same_v<Kind, Pooling>) {
    Raise(layer.reducer.type, layer.reducer.range);
  } else if constexpr (Mover<Kind>) {
    Raise(layer.type);
  }
}

// Which tensors become unsigned.
std::vector<bool> ChooseTensors(const Graph& graph) {
  std::vector<bool> chosen(graph.tensors.size());
  for (const GraphNode& node : graph.nodes)
    chosen[node.output] =
        graph.tensors[node.output].data_type == DataType::kInt8;
  for (const int output : graph.outputs) chosen[output] = false;
  for (bool changed = true; changed;) {
    changed = false;
    for (const GraphNode& node : graph.nodes) {
      const Freedom freedom =
          node.preparations.empty()
              ? std::visit([](const auto& layer) { return FreedomOf(layer); },
                           node.layer)
              : Freedom::kNone;
      if (freedom == Freedom::kEachSide) continue;
      std::vector<int> tensors = node.inputs;
      tensors.push_back(node.output);
      const auto is_chosen = [&](int tensor) -> bool { return chosen[tensor]; };
      if (freedom == Freedom::kTogether &&
          std::ranges::all_of(tensors, is_chosen)) {
        continue;
      }
      changed |= std::ranges::any_of(tensors, is_chosen);
      for (const int tensor : tensors) chosen[tensor] = false;
    }
  }
  return chosen;
}

}  // namespace

void MakeUnsigned(Graph& graph) {
  const std::vector<bool> chosen = ChooseTensors(graph);
  for (GraphNode& node : graph.nodes) {
    if (chosen[node.inputs.front()])
      std::visit([](auto& layer) { RaiseInput(layer); }, node.layer);
    if (!chosen[node.output]) continue;
    std::visit([](auto& layer) { RaiseOutput(layer); }, node.layer);
    TensorInfo& info = graph.tensors[node.output];
    std::vector<int32_t>& zero_points = info.quantization.zero_points;
    if (zero_points.empty()) zero_points = {0};
    Raise(info.data_type, zero_points);
  }
}

}  // namespace qconv
