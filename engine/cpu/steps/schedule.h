// How a team runs a model at one input size.

#ifndef QCONV_ENGINE_CPU_STEPS_SCHEDULE_H_
#define QCONV_ENGINE_CPU_STEPS_SCHEDULE_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "engine/cpu/steps/step.h"
#include "engine/model/arena.h"
#include "engine/model/model.h"

namespace qconv::cpu {

struct Schedule {
  static Schedule Create(const Offer& offer);

  std::vector<std::unique_ptr<Step>> steps;
  ArenaLayout layout;
  // The operations that run in stripes, in order.
  std::vector<OperationRun> striped = {};
  // From this step on the weights outweigh the tensors, so that images had
  // better go through together. It is steps.size() if there is none.
  size_t first_deep_step = 0;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_STEPS_SCHEDULE_H_
