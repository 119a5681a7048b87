// From a sum to an output element.

#ifndef QCONV_KERNELS_REFERENCE_OUTPUT_STAGE_H_
#define QCONV_KERNELS_REFERENCE_OUTPUT_STAGE_H_

#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

// Rounds twice: the high half of the product with ties up, then its shift with
// ties away from zero.
int64_t ScaleGemmlowp(int64_t acc, int64_t multiplier, int shift);

float Activate(Activation activation, float value);

// clamp(rne(steps) + zero_point), where NaN is no steps.
uint8_t RoundToByte(float steps, const OutputRange& range);

// Writes the element of `channel` whose sum of products is `dot`.
void StoreOutput(const Requantization& stage, int64_t channel, int32_t dot,
                 int32_t bias, uint8_t* element);

// The same for WideSums::requantization, with a sum that does not wrap.
void StoreWideOutput(const Requantization& stage, int64_t channel, int64_t dot,
                     int64_t bias, uint8_t* element);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_OUTPUT_STAGE_H_
