// What pooling and `mean` share: the check of how elements are combined.

#ifndef QCONV_ENGINE_OPS_REDUCTIONS_REDUCER_H_
#define QCONV_ENGINE_OPS_REDUCTIONS_REDUCER_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {

// Checks all of a Reducer but its method, for the operator named `layer`. Fills
// in the output of `checked`.
absl::StatusOr<Reducer> CheckReducer(std::string_view layer,
                                     const TensorInfo& input, OutputSpec output,
                                     Activation activation,
                                     CheckedLayer& checked);

// Refuses an average of `count` 8-bit elements whose sum could wrap.
absl::Status CheckAveraged(const Reducer& reducer, int64_t count,
                           std::string_view what);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REDUCTIONS_REDUCER_H_
