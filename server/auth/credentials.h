// What secures the server's port.

#ifndef QCONV_SERVER_AUTH_CREDENTIALS_H_
#define QCONV_SERVER_AUTH_CREDENTIALS_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/auth/security_options.h"
#include "server/auth/tokens.h"

namespace grpc {
class ServerCredentials;
}  // namespace grpc

namespace qconv::server {

// Applies TLS, and refuses calls that lack one of `tokens`, which must outlive
// the result. Health is open to all. `guarded_services` are let through as
// well, because they make the check themselves, to count and log what they
// refuse.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeCredentials(
    const SecurityOptions& options, const Tokens& tokens,
    const std::vector<std::string_view>& guarded_services);

// What other machines could do to a server on `listen`, or empty.
std::string ExposureWarning(std::string_view listen,
                            const SecurityOptions& options);

}  // namespace qconv::server

#endif  // QCONV_SERVER_AUTH_CREDENTIALS_H_
