// Checks replies against the reference implementation, in this process.

#ifndef QCONV_CLIENT_VERIFY_H_
#define QCONV_CLIENT_VERIFY_H_

#include "absl/status/status.h"
#include "engine/model/reference_run.h"
#include "engine/tensor/tensor.h"
#include "qconv/v1/conv_service.pb.h"

namespace qconv {

// DATA_LOSS unless `output` has the type, shape, layout and bytes that the
// reference gives for `request`. A float convolution, whose order of summation
// is free, need only be within the tolerance of docs/arithmetic.md.
absl::Status VerifyConvolve(const v1::ConvolveRequest& request,
                            const v1::Tensor& output);

// The same check, against an output that the reference has already given.
absl::Status VerifyOutput(const TensorView& actual, const OwnedTensor& expected,
                          bool is_float_convolution);

}  // namespace qconv

#endif  // QCONV_CLIENT_VERIFY_H_
