#include "server/transport/rpc_status.h"

#include <string>

#include "engine/support/overload.h"
#include "google/protobuf/util/time_util.h"
#include "google/rpc/error_details.pb.h"
#include "google/rpc/status.pb.h"

namespace qconv::server {

grpc::Status ToGrpcStatus(const absl::Status& status) {
  const auto code = static_cast<grpc::StatusCode>(status.code());
  const std::string message(status.message());
  if (!IsOverload(status)) return {code, message};

  google::rpc::RetryInfo retry;
  *retry.mutable_retry_delay() = ToDuration(kRetryDelay);
  google::rpc::Status details;
  details.set_code(code);
  details.set_message(message);
  details.add_details()->PackFrom(retry);
  return {code, message, details.SerializeAsString()};
}

google::protobuf::Duration ToDuration(std::chrono::nanoseconds duration) {
  return google::protobuf::util::TimeUtil::NanosecondsToDuration(
      duration.count());
}

}  // namespace qconv::server
