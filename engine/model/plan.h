// A model's geometry for one input size. It holds no weights and is cheap to
// make.

#ifndef QCONV_ENGINE_MODEL_PLAN_H_
#define QCONV_ENGINE_MODEL_PLAN_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/graph/graph.h"
#include "engine/model/model.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {

// Everything here is per image, so requests that differ only in their batch
// share a plan and can run together.
struct Plan {
  // `inputs` have passed BindInputs.
  static absl::StatusOr<Plan> Create(const Model& model,
                                     std::span<const TensorView> inputs,
                                     const Limits& limits);

  // The outputs of a request of `batch` images, if it is within `limits`.
  absl::StatusOr<std::vector<TensorInfo>> Outputs(const Model& model,
                                                  int64_t batch,
                                                  const Limits& limits) const;

  // The memory that it holds.
  int64_t SizeBytes() const;

  // Per Model::values.
  std::vector<ImageShape> shapes;
  std::vector<int64_t> image_bytes;
  // Per Model::operations.
  std::vector<Geometry> geometries;
  // As Limits::multiply_adds counts them.
  int64_t multiply_adds = 0;
  // The operation that has the most of them.
  int busiest_operation = 0;
  // Roughly its time, in 8-bit multiply-adds, for estimates.
  int64_t work = 0;
  // As Limits::intermediate_bytes counts them.
  int64_t intermediate_bytes = 0;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_PLAN_H_
