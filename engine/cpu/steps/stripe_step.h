// Steps that each thread goes through with one stripe of the rows, without
// waiting for the others. Between cores that share no cache, a meeting of the
// threads and the move of a tensor take as long as a small layer does.

#ifndef QCONV_ENGINE_CPU_STEPS_STRIPE_STEP_H_
#define QCONV_ENGINE_CPU_STEPS_STRIPE_STEP_H_

#include <memory>
#include <span>
#include <vector>

#include "engine/cpu/steps/step.h"
#include "engine/model/lifetimes.h"
#include "engine/model/model.h"

namespace qconv::cpu {

// The runs of `steps` that are to be striped, in order. No step in one reads
// what another thread writes in it.
std::vector<OperationRun> FindStriped(
    const Offer& offer, std::span<const std::unique_ptr<Step>> steps,
    const Views& views);

// Makes one step of those in each of `striped`.
std::vector<std::unique_ptr<Step>> JoinStriped(
    std::vector<std::unique_ptr<Step>> steps,
    std::span<const OperationRun> striped, int stripes);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_STEPS_STRIPE_STEP_H_
