// The TLS files, as OpenSSL takes them.

#ifndef QCONV_SERVER_AUTH_TLS_CONTEXT_H_
#define QCONV_SERVER_AUTH_TLS_CONTEXT_H_

#include <chrono>
#include <memory>

#include "absl/status/statusor.h"
#include "openssl/types.h"
#include "server/auth/security_options.h"

namespace qconv::server {

// How often the files are read again. Short, because handshakes fail from a
// look that catches a new certificate with the old key until the next look.
inline constexpr std::chrono::seconds kTlsReloadPeriod{1};

// Errors name the flag, its path and the cause.
absl::StatusOr<std::shared_ptr<SSL_CTX>> ReadTlsContext(
    const SecurityOptions& options);

}  // namespace qconv::server

#endif  // QCONV_SERVER_AUTH_TLS_CONTEXT_H_
