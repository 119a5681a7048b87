#include "engine/opencl/execution/task.h"

#include <algorithm>
#include <cstddef>
#include <variant>

#include "kernels/layers/conv.h"

namespace qconv::opencl {

bool HasTolerance(const Layer& layer) {
  const auto* conv = std::get_if<Int8Conv>(&layer);
  return std::holds_alternative<FloatConv>(layer) ||
         (conv != nullptr &&
          conv->requantization.activation == Activation::kSigmoid);
}

Task::Task(const Model& model, OperationRun run) : model_(&model), run_(run) {
  int previous = -1;
  for (const Operation& operation : operations()) {
    std::ranges::remove_copy(operation.inputs, std::back_inserter(values_),
                             previous);
    previous = operation.output;
  }
  values_.push_back(output());
}

std::vector<Follower> Task::Followers() const {
  std::vector<Follower> followers;
  const std::span<const Operation> chain = operations();
  for (size_t i = 1; i < chain.size(); ++i) {
    const std::vector<int>& inputs = chain[i].inputs;
    const auto own = std::ranges::find(inputs, chain[i - 1].output);
    followers.push_back(
        {&chain[i].layer, static_cast<int>(own - inputs.begin())});
  }
  return followers;
}

}  // namespace qconv::opencl
