// HTTP's requests and responses, apart from the library that carries them.

#ifndef QCONV_SERVER_HTTP_MESSAGES_H_
#define QCONV_SERVER_HTTP_MESSAGES_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/slice.h"

namespace qconv::server {

// What comes before a request's body.
struct HttpRequest {
  // Empty if there is none.
  std::string_view header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }

  std::string method;
  std::string target;
  // By their names in lower case.
  std::map<std::string, std::string, std::less<>> headers;
  // Nothing if the body comes in chunks.
  std::optional<uint64_t> content_length;
  std::string peer;
  // Whether it has reached a loopback address of this machine.
  bool on_loopback = false;
};

struct HttpResponse {
  int status = 200;
  grpc::ByteBuffer body = {};
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers = {};
};

// With no copy.
grpc::Slice ToSlice(std::string text);

HttpResponse JsonResponse(int status, std::string json);

// With the protocol's {"error": MESSAGE}. A `status` of 0 follows the error's
// code.
HttpResponse ErrorResponse(const absl::Status& error, int status = 0);

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_MESSAGES_H_
