// The addresses that a server is told to listen on.

#ifndef QCONV_SERVER_LISTEN_ADDRESS_H_
#define QCONV_SERVER_LISTEN_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace qconv::server {

inline bool IsUnixSocket(std::string_view address) {
  return address.starts_with("unix:");
}

bool IsHostAndPort(std::string_view address);

// gRPC would replace a Unix socket that is in use, and is content with one of
// the addresses of a name. `address` is of one of those two forms.
absl::Status CheckUnused(const std::string& address);

}  // namespace qconv::server

#endif  // QCONV_SERVER_LISTEN_ADDRESS_H_
