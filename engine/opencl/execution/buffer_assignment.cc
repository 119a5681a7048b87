#include "engine/opencl/execution/buffer_assignment.h"

#include <algorithm>
#include <cstddef>

#include "engine/model/lifetimes.h"

namespace qconv::opencl {
namespace {

constexpr int kNone = -1;

// The last of the steps that may run at once with `step`.
int LastOfBlock(int step, std::span<const OperationRun> steps,
                std::span<const OperationRun> blocks) {
  for (const OperationRun& block : blocks) {
    while (steps[step].first >= block.first && steps[step].end() < block.end())
      ++step;
  }
  return step;
}

}  // namespace

BufferAssignment::BufferAssignment(const Model& model,
                                   std::span<const OperationRun> steps,
                                   std::span<const OperationRun> blocks)
    : buffers_(model.values.size(), kNone) {
  // Per buffer, the last step that needs what it holds.
  std::vector<int> held_until;
  for (const std::vector<int>* values : {&model.inputs, &model.outputs}) {
    for (const int value : *values) {
      buffers_[value] = static_cast<int>(held_until.size());
      held_until.push_back(static_cast<int>(steps.size()));
    }
  }
  for (const Lifetime& lifetime : FindLifetimes(model, steps)) {
    auto buffer = std::ranges::find_if(
        held_until, [&](int until) { return until < lifetime.first; });
    if (buffer == held_until.end()) buffer = held_until.emplace(buffer);
    *buffer = LastOfBlock(lifetime.last, steps, blocks);
    buffers_[lifetime.value] = static_cast<int>(buffer - held_until.begin());
  }
  count_ = static_cast<int>(held_until.size());
}

std::vector<int64_t> BufferAssignment::ImageBytes(const Plan& plan) const {
  std::vector<int64_t> sizes(count_);
  for (size_t value = 0; value < buffers_.size(); ++value) {
    if (buffers_[value] == kNone) continue;
    int64_t& size = sizes[buffers_[value]];
    size = std::max(size, plan.image_bytes[value]);
  }
  sizes.push_back(sizeof(int32_t));
  return sizes;
}

}  // namespace qconv::opencl
