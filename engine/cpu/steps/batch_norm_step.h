// The layers of a BatchNorm, whose floats then stay in registers.

#ifndef QCONV_ENGINE_CPU_STEPS_BATCH_NORM_STEP_H_
#define QCONV_ENGINE_CPU_STEPS_BATCH_NORM_STEP_H_

#include <memory>

#include "engine/cpu/steps/step.h"

namespace qconv::cpu {

// Null unless a BatchNorm begins with the operation at `first`.
std::unique_ptr<Step> ClaimBatchNorm(const Offer& offer, int first);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_STEPS_BATCH_NORM_STEP_H_
