// A client's planes of floats, and their Quantize. A few pixels at a time are
// quantized where they lie, and only their bytes change their layout.

#ifndef QCONV_ENGINE_CPU_STEPS_PLANES_STEP_H_
#define QCONV_ENGINE_CPU_STEPS_PLANES_STEP_H_

#include <memory>

#include "engine/cpu/steps/step.h"

namespace qconv::cpu {

// Null unless the operation at `first` takes an NCHW input of few channels to a
// Quantize that treats them all alike.
std::unique_ptr<Step> ClaimPlanes(const Offer& offer, int first);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_STEPS_PLANES_STEP_H_
