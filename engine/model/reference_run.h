// Runs a model on the reference kernels: the slow answer that every device must
// match. For tests and verification; the server never calls it.

#ifndef QCONV_ENGINE_MODEL_REFERENCE_RUN_H_
#define QCONV_ENGINE_MODEL_REFERENCE_RUN_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/model/model.h"
#include "engine/tensor/tensor.h"

namespace qconv {

struct OwnedTensor {
  TensorInfo info;
  std::vector<uint8_t> data;

  TensorView view() const { return {info, data}; }
};

absl::StatusOr<std::vector<OwnedTensor>> RunReference(
    const Model& model, std::vector<TensorView> inputs);

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_REFERENCE_RUN_H_
