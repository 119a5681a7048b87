// A request's tensors against a model's declarations.

#ifndef QCONV_ENGINE_MODEL_INPUTS_H_
#define QCONV_ENGINE_MODEL_INPUTS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "engine/model/model.h"
#include "engine/tensor/tensor.h"

namespace qconv {

// Checks a request's inputs against the model and returns them in its order.
// They are matched by name, or by position if they have none. The batch is
// `info.shape[0]` of any of them, and the other dimensions select the plan.
absl::StatusOr<std::vector<TensorView>> BindInputs(
    const Model& model, std::vector<TensorView> inputs);

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_INPUTS_H_
