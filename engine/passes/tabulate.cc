// The pass Tabulate, of passes.h.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <numeric>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/graph/graph.h"
#include "engine/passes/passes.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv {
namespace {

constexpr int kEntries = 256;

// A tensor whose every element depends only on the same element of `root`.
struct Function {
  // An 8-bit tensor.
  int root = 0;
  // The element for each byte of the root.
  std::vector<uint8_t> values;
  // The nodes on the way from the root that no output needs, by their outputs.
  std::vector<int> nodes = {};
};

Function Identity(int tensor) {
  Function identity = {.root = tensor,
                       .values = std::vector<uint8_t>(kEntries)};
  std::iota(identity.values.begin(), identity.values.end(), 0);
  return identity;
}

template <typename T>
bool AllEqual(const std::vector<T>& values) {
  return std::ranges::count(values, values.front()) == std::ssize(values);
}

// Whether `layer` treats the elements of every pixel and channel alike.
bool IsUniform(const Layer& layer) {
  return std::visit(
      []<typename Kind>(const Kind& kind) {
        if constexpr (OneOf<Kind, Quantize, Dequantize>) {
          return AllEqual(kind.scales) && AllEqual(kind.zero_points);
        } else if constexpr (OneOf<Kind, Elementwise>) {
          return kind.constant.empty() || kind.stated_shapes[1] == ImageShape{};
        }
        return OneOf<Kind, Lookup, Unary>;
      },
      layer);
}

void AppendNew(const std::vector<int>& nodes, std::vector<int>& list) {
  for (const int node : nodes) {
    if (std::ranges::count(list, node) == 0) list.push_back(node);
  }
}

// The function that `node` makes of `inputs`, computed by the reference.
Function Apply(const GraphNode& node, DataType type,
               std::span<const Function> inputs) {
  constexpr ImageShape kRow = {.width = kEntries};
  Function result = {
      .root = inputs.front().root,
      .values = std::vector<uint8_t>(kEntries * PixelBytes(type, 1))};
  std::vector<const uint8_t*> sources;
  for (const Function& input : inputs) {
    sources.push_back(input.values.data());
    AppendNew(input.nodes, result.nodes);
  }
  reference::Run(node.layer,
                 {.input = kRow,
                  .output = kRow,
                  .other_inputs = std::vector(inputs.size() - 1, kRow)},
                 sources, result.values.data(), /*image_index=*/0);
  return result;
}

}  // namespace

void Tabulate(Graph& graph) {
  // A longer list of nodes would make a long chain take quadratic time.
  constexpr size_t kMaxListedNodes = 64;
  const Dataflow flow = graph.Flow();
  std::map<int, Function> functions;
  for (GraphNode& node : graph.nodes) {
    if (!node.preparations.empty() || !IsUniform(node.layer)) continue;
    std::vector<Function> inputs;
    for (const int input : node.inputs) {
      if (const auto found = functions.find(input); found != functions.end()) {
        inputs.push_back(found->second);
      } else if (Is8Bit(graph.tensors[input].data_type)) {
        inputs.push_back(Identity(input));
      }
    }
    if (inputs.size() != node.inputs.size() ||
        inputs.front().root != inputs.back().root) {
      continue;
    }
    const DataType type = graph.tensors[node.output].data_type;
    Function function = Apply(node, type, inputs);
    if (Is8Bit(type)) {
      Lookup table = {.input_type = graph.tensors[function.root].data_type,
                      .output_type = type};
      std::ranges::copy(function.values, table.entries.begin());
      node.layer = table;
      node.inputs = {function.root};
      AppendNew(std::exchange(node.computes, function.nodes), node.computes);
      // A tensor that is stored anyway is a better root than the one before it,
      // which may then have a single reader.
      if (flow.SoleReader(node.output) == Dataflow::kNone) continue;
    }
    if (!flow.is_output(node.output) &&
        function.nodes.size() < kMaxListedNodes) {
      AppendNew(node.computes, function.nodes);
    }
    functions[node.output] = std::move(function);
  }
}

}  // namespace qconv
