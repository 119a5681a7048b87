// Checks replies against the reference implementation, in this process.

#ifndef QCONV_CLIENT_VERIFY_H_
#define QCONV_CLIENT_VERIFY_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/tensor/tensor.h"
#include "qconv/v1/conv_service.pb.h"

namespace qconv {

// Whether the model's float outputs need only be within the tolerance of
// docs/arithmetic.md. It is an error if a node computes on from such a result,
// as no bound then holds.
absl::StatusOr<bool> NeedsTolerance(const Model& model);

// DATA_LOSS unless `output` has the type, shape, layout and values that the
// reference gives for `request`.
absl::Status VerifyConvolve(const v1::ConvolveRequest& request,
                            const v1::Tensor& output);

// The same check, against an output that the reference has already given.
absl::Status VerifyOutput(const TensorView& actual, const OwnedTensor& expected,
                          bool needs_tolerance);

}  // namespace qconv

#endif  // QCONV_CLIENT_VERIFY_H_
