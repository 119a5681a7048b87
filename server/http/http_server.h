// The port for the Open Inference Protocol's REST form.

#ifndef QCONV_SERVER_HTTP_HTTP_SERVER_H_
#define QCONV_SERVER_HTTP_HTTP_SERVER_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/auth/security_options.h"
#include "server/transport/transport.h"

namespace qconv::server {

class HttpServer {
 public:
  struct Options {
    // HOST:PORT, where port 0 takes a free one.
    std::string listen;
    SecurityOptions security;
    int64_t max_output_bytes = 0;
    // Zero lets connections live for good.
    std::chrono::milliseconds max_connection_age{0};
  };

  // It calls the methods of `transport`, which must outlive it.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(
      const Options& options, Transport& transport);

  // Cancels the requests that are left, and waits for them to end.
  virtual ~HttpServer() = default;

  // With the port that was really bound.
  virtual std::string address() const = 0;

  // Stops listening, and closes each connection once it is idle.
  virtual void Drain() = 0;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_HTTP_SERVER_H_
