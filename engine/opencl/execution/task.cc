#include "engine/opencl/execution/task.h"

#include <algorithm>
#include <cstddef>

namespace qconv::opencl {

Task::Task(const Model& model, OperationRun run, const Dataflow& flow)
    : model_(&model), run_(run) {
  int previous = -1;
  for (const Operation& operation : operations()) {
    std::ranges::remove_copy(operation.inputs, std::back_inserter(values_),
                             previous);
    previous = operation.output;
  }
  inputs_ = values_.size();
  for (const Operation& operation : operations()) {
    if (operation.output == output() ||
        flow.SoleReader(operation.output) == Dataflow::kNone)
      values_.push_back(operation.output);
  }
}

bool Task::Writes(int value) const {
  return std::ranges::count(written(), value) > 0;
}

std::vector<Follower> Task::Followers() const {
  std::vector<Follower> followers;
  const std::span<const Operation> chain = operations();
  for (size_t i = 1; i < chain.size(); ++i) {
    const std::vector<int>& inputs = chain[i].inputs;
    const auto own = std::ranges::find(inputs, chain[i - 1].output);
    followers.push_back({&chain[i].layer,
                         static_cast<int>(own - inputs.begin()), Writes(*own)});
  }
  return followers;
}

}  // namespace qconv::opencl
