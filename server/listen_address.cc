#include "server/listen_address.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <limits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace qconv::server {

namespace {

// The file that a dead server has left refuses connections.
bool IsAnswering(std::string_view path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const bool answers =
      connect(probe, reinterpret_cast<const sockaddr*>(&address),
              sizeof(address)) == 0 ||
      errno == EAGAIN;
  close(probe);
  return answers;
}

bool IsBound(std::string_view host, const std::string& port) {
  host = absl::StripSuffix(absl::StripPrefix(host, "["), "]");
  const addrinfo wanted = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(std::string(host).c_str(), port.c_str(), &wanted, &found) !=
      0)
    return false;
  bool bound = false;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    const int probe = socket(each->ai_family, SOCK_STREAM, 0);
    // Connections that are closing do not count.
    const int on = 1;
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    bound |= bind(probe, each->ai_addr, each->ai_addrlen) != 0 &&
             errno == EADDRINUSE;
    close(probe);
  }
  freeaddrinfo(found);
  return bound;
}

}  // namespace

bool IsHostAndPort(std::string_view address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  return colon != std::string_view::npos && colon > 0 &&
         absl::SimpleAtoi(address.substr(colon + 1), &port) &&
         port <= std::numeric_limits<uint16_t>::max();
}

absl::Status CheckUnused(const std::string& address) {
  const size_t colon =
      IsUnixSocket(address) ? address.find(':') : address.rfind(':');
  const std::string rest = address.substr(colon + 1);
  if (IsUnixSocket(address) ? IsAnswering(rest)
                            : IsBound(address.substr(0, colon), rest)) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", Quoted(address), ": the address is in use"));
  }
  return absl::OkStatus();
}

}  // namespace qconv::server
