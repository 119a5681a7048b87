// Errors as clients get them.

#ifndef QCONV_SERVER_TRANSPORT_RPC_STATUS_H_
#define QCONV_SERVER_TRANSPORT_RPC_STATUS_H_

#include <chrono>

#include "absl/status/status.h"
#include "google/protobuf/duration.pb.h"
#include "grpcpp/support/status.h"

namespace qconv::server {

// What a client is told to wait after overload.
inline constexpr std::chrono::milliseconds kRetryDelay{50};

// Overload gets a google.rpc.RetryInfo detail.
grpc::Status ToGrpcStatus(const absl::Status& status);

google::protobuf::Duration ToDuration(std::chrono::nanoseconds duration);

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_RPC_STATUS_H_
