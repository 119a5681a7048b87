// From a convolution's scales, rounding and activation to the constants of its
// output stage.

#ifndef QCONV_ENGINE_OPS_CONV_OUTPUT_STAGE_H_
#define QCONV_ENGINE_OPS_CONV_OUTPUT_STAGE_H_

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/conv/conv.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"

namespace qconv {

// `input` and `weights`, which has `channels` output channels, are checked.
absl::StatusOr<Requantization> CheckRequantization(const ConvSpec& conv,
                                                   const TensorInfo& input,
                                                   const Quantization& weights,
                                                   int channels,
                                                   ModelBudget& budget);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_CONV_OUTPUT_STAGE_H_
