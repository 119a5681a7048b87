// The paths of the Open Inference Protocol's REST form.

#ifndef QCONV_SERVER_HTTP_ROUTES_H_
#define QCONV_SERVER_HTTP_ROUTES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"

namespace qconv::server {

struct Route {
  // The RPC that answers it.
  const google::protobuf::MethodDescriptor* rpc = nullptr;
  // GET or POST.
  std::string_view method;
  // Each is empty unless the path has it.
  std::string model = {};
  std::string version = {};
};

// UNIMPLEMENTED if `target` is no path of the server's.
absl::StatusOr<Route> FindRoute(std::string_view target);

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_ROUTES_H_
