#include "server/transport/stalled_connections.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/log/log.h"
#include "absl/strings/numbers.h"

namespace qconv::server {
namespace {

struct FullSocket {
  int descriptor = -1;
  ino_t inode = 0;
  int unsent_bytes = 0;
};

// What a listener shares with its connections: the port, or the path.
std::string LocalName(int descriptor) {
  sockaddr_storage address = {};
  socklen_t size = sizeof(address);
  getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size);
  if (address.ss_family == AF_UNIX)
    return {reinterpret_cast<const char*>(&address), size};
  // IPv6 has its port in the same place.
  return std::to_string(reinterpret_cast<const sockaddr_in&>(address).sin_port);
}

std::vector<FullSocket> FullAcceptedSockets() {
  absl::flat_hash_set<std::string> listeners;
  std::vector<FullSocket> full;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end;
       entry != end; entry.increment(error)) {
    pollfd socket = {.fd = -1, .events = POLLOUT};
    int listens = 0;
    socklen_t size = sizeof(listens);
    if (!absl::SimpleAtoi(entry->path().filename().native(), &socket.fd) ||
        getsockopt(socket.fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0)
      continue;
    struct stat facts = {};
    int unsent_bytes = 0;
    if (listens != 0) {
      listeners.insert(LocalName(socket.fd));
    } else if (poll(&socket, 1, 0) == 0 && fstat(socket.fd, &facts) == 0 &&
               ioctl(socket.fd, SIOCOUTQ, &unsent_bytes) == 0) {
      full.push_back({socket.fd, facts.st_ino, unsent_bytes});
    }
  }
  // The log may be a socket too.
  std::erase_if(full, [&](const FullSocket& socket) {
    return !listeners.contains(LocalName(socket.descriptor));
  });
  return full;
}

// Its owner may close the descriptor at any time, and open another with that
// number. A copy cannot change between the check and the shutdown.
void ShutDown(const FullSocket& socket) {
  const int copy = fcntl(socket.descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return;
  struct stat facts = {};
  if (fstat(copy, &facts) == 0 && facts.st_ino == socket.inode)
    shutdown(copy, SHUT_RDWR);
  close(copy);
}

}  // namespace

void StalledConnections::Close(Time now) {
  if (now < next_look_) return;
  next_look_ = now + kPeriod;
  const auto before = std::exchange(stalls_, {});
  for (const FullSocket& socket : FullAcceptedSockets()) {
    const auto known = before.find(socket.inode);
    const Time since = known != before.end() &&
                               known->second.unsent_bytes == socket.unsent_bytes
                           ? known->second.since
                           : now;
    if (now - since < patience_) {
      stalls_[socket.inode] = {socket.unsent_bytes, since};
      continue;
    }
    LOG_EVERY_N_SEC(WARNING, 1)
        << "closing a connection whose client has stopped reading, as others "
           "need the memory of its replies";
    ShutDown(socket);
  }
}

}  // namespace qconv::server
