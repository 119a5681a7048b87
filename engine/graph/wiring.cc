#include "engine/graph/wiring.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/limits.h"

namespace qconv {
namespace {

using TensorNumbers = std::map<std::string_view, int>;

absl::Status CheckCount(std::string_view field, int64_t count) {
  if (count == 0) return WrongField(field, "empty", "at least one");
  return CheckLimit(absl::StrCat(field, ": the count"), count, "max_node_count",
                    kMaxNodes);
}

absl::Status CheckNameLength(std::string_view field, std::string_view name) {
  return WithPrefix(field, CheckLimit(": the length", std::ssize(name),
                                      "name bytes", kMaxNameBytes));
}

std::string ErrorPrefix(const ModelSpec& spec, size_t index) {
  const NodeSpec& node = spec.nodes[index];
  if (!node.name.empty()) return absl::StrCat("node ", Quoted(node.name), ": ");
  if (spec.nodes.size() == 1) return "";
  if (node.output.empty()) return absl::StrCat("model.nodes[", index, "]: ");
  return absl::StrCat("node with output ", Quoted(node.output), ": ");
}

// Gives the tensor `name` the next number.
absl::Status Define(std::string_view field, std::string_view name,
                    TensorNumbers& numbers) {
  if (name.empty()) return WrongField(field, "empty", "a tensor's name");
  QCONV_RETURN_IF_ERROR(CheckNameLength(field, name));
  if (!numbers.emplace(name, static_cast<int>(numbers.size())).second) {
    return WrongField(field, Quoted(name),
                      "a name that is no duplicate of another tensor's");
  }
  return absl::OkStatus();
}

absl::Status DefineNode(const NodeSpec& node,
                        std::set<std::string_view>& node_names,
                        TensorNumbers& numbers) {
  QCONV_RETURN_IF_ERROR(CheckNameLength("name", node.name));
  if (!node.name.empty() && !node_names.insert(node.name).second) {
    return WrongField("name", Quoted(node.name),
                      "one that is no duplicate of another node's");
  }
  QCONV_RETURN_IF_ERROR(CheckCount("inputs", std::ssize(node.inputs)));
  return Define("output", node.output, numbers);
}

absl::Status ConnectInputs(const NodeSpec& node, const TensorNumbers& numbers,
                           Wiring::Node& wired) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const auto found = numbers.find(node.inputs[i]);
    if (found == numbers.end()) {
      return WrongField(
          absl::StrCat(wired.error_prefix, "inputs[", i, "]"),
          Quoted(node.inputs[i]),
          "an input of the model or the output of a node, but it is missing");
    }
    wired.inputs.push_back(found->second);
  }
  return absl::OkStatus();
}

// Orders nodes depth first, which finishes a branch before it starts another
// and so keeps few tensors alive. The stack is explicit, as a chain of
// kMaxNodes is valid.
class NodeSorter {
 public:
  NodeSorter(const ModelSpec& spec, Wiring& wiring)
      : spec_(spec), wiring_(wiring), states_(wiring.nodes.size()) {}

  // Appends the node that writes `tensor`, after all that it depends on.
  absl::Status Add(int tensor, bool needed) {
    Enter(ProducerOf(tensor));
    while (!path_.empty()) {
      auto& [index, next_input] = path_.back();
      Wiring::Node& node = wiring_.nodes[index];
      if (next_input == node.inputs.size()) {
        node.needed = needed;
        states_[index] = State::kOrdered;
        wiring_.order.push_back(index);
        path_.pop_back();
        continue;
      }
      const size_t input = next_input++;
      const int producer = ProducerOf(node.inputs[input]);
      if (producer >= 0 && states_[producer] == State::kOnPath) {
        return WrongField(
            absl::StrCat(node.error_prefix, "inputs[", input, "]"),
            Quoted(spec_.nodes[index].inputs[input]),
            "a tensor that does not depend on this node, as that is a cycle");
      }
      Enter(producer);
    }
    return absl::OkStatus();
  }

 private:
  enum class State { kUnseen, kOnPath, kOrdered };

  // Negative for an input of the model.
  int ProducerOf(int tensor) const {
    return tensor - static_cast<int>(spec_.inputs.size());
  }

  void Enter(int node) {
    if (node < 0 || states_[node] != State::kUnseen) return;
    states_[node] = State::kOnPath;
    path_.emplace_back(node, 0);
  }

  const ModelSpec& spec_;
  Wiring& wiring_;
  std::vector<State> states_;
  // Nodes, each with the next of its inputs to visit.
  std::vector<std::pair<int, size_t>> path_;
};

absl::StatusOr<std::vector<int>> FindOutputs(const ModelSpec& spec,
                                             const TensorNumbers& numbers) {
  std::vector<int> outputs;
  for (const std::string& name : spec.outputs) {
    const auto wrong = [&](std::string_view expected) {
      return WrongField(absl::StrCat("model.outputs[", outputs.size(), "]"),
                        Quoted(name), expected);
    };
    const auto found = numbers.find(name);
    if (found == numbers.end() || found->second < std::ssize(spec.inputs)) {
      return wrong("the output of a node");
    }
    if (std::ranges::find(outputs, found->second) != outputs.end()) {
      return wrong("no duplicate of an earlier output");
    }
    outputs.push_back(found->second);
  }
  return outputs;
}

}  // namespace

absl::StatusOr<Wiring> CheckWiring(const ModelSpec& spec) {
  QCONV_RETURN_IF_ERROR(CheckCount("model.inputs", std::ssize(spec.inputs)));
  QCONV_RETURN_IF_ERROR(CheckCount("model.nodes", std::ssize(spec.nodes)));
  QCONV_RETURN_IF_ERROR(CheckCount("model.outputs", std::ssize(spec.outputs)));

  TensorNumbers numbers;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    QCONV_RETURN_IF_ERROR(Define(absl::StrCat("model.inputs[", i, "].name"),
                                 spec.inputs[i].name, numbers));
  }
  Wiring wiring;
  wiring.nodes.resize(spec.nodes.size());
  std::set<std::string_view> node_names;
  for (size_t i = 0; i < spec.nodes.size(); ++i) {
    Wiring::Node& node = wiring.nodes[i];
    node.output = static_cast<int>(numbers.size());
    node.error_prefix = ErrorPrefix(spec, i);
    QCONV_RETURN_IF_ERROR(WithPrefix(
        node.error_prefix, DefineNode(spec.nodes[i], node_names, numbers)));
  }
  for (size_t i = 0; i < spec.nodes.size(); ++i) {
    QCONV_RETURN_IF_ERROR(
        ConnectInputs(spec.nodes[i], numbers, wiring.nodes[i]));
  }
  QCONV_ASSIGN_OR_RETURN(wiring.outputs, FindOutputs(spec, numbers));

  NodeSorter sorter(spec, wiring);
  for (const int output : wiring.outputs) {
    QCONV_RETURN_IF_ERROR(sorter.Add(output, /*needed=*/true));
  }
  for (const Wiring::Node& node : wiring.nodes) {
    QCONV_RETURN_IF_ERROR(sorter.Add(node.output, /*needed=*/false));
  }
  return wiring;
}

}  // namespace qconv
