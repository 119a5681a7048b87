// A tensor's "data": its elements in row-major order, flat or nested by its
// shape.

#ifndef QCONV_SERVER_HTTP_JSON_TENSOR_H_
#define QCONV_SERVER_HTTP_JSON_TENSOR_H_

#include <string>

#include "absl/status/statusor.h"
#include "boost/json/value.hpp"
#include "engine/support/quota.h"
#include "grpcpp/support/slice.h"
#include "server/inference/tensors.h"

namespace qconv::server {

// `value` as errors show it.
std::string JsonText(const boost::json::value& value);

// The raw form of `data`, which counts against `memory`. Errors name fields
// relative to `input`.
absl::StatusOr<grpc::Slice> ReadJsonTensor(const boost::json::value& data,
                                           const InferInput& input,
                                           Reservation& memory);

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_JSON_TENSOR_H_
