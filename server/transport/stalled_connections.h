// Closes the connections whose clients take no more bytes.
//
// Once a socket's buffer is full, gRPC keeps the replies of all its calls until
// the write ends, even if they are cancelled. It cannot be told to close one
// connection, so the sockets are found among the process's descriptors.

#ifndef QCONV_SERVER_TRANSPORT_STALLED_CONNECTIONS_H_
#define QCONV_SERVER_TRANSPORT_STALLED_CONNECTIONS_H_

#include <sys/types.h>

#include <chrono>

#include "absl/container/flat_hash_map.h"
#include "engine/support/clock.h"

namespace qconv::server {

// Not thread-safe.
class StalledConnections {
 public:
  static constexpr std::chrono::milliseconds kPeriod{100};

  explicit StalledConnections(std::chrono::nanoseconds patience)
      : patience_(patience) {}

  // Closes the accepted connections that have been full, with the same bytes
  // unsent, at every look for `patience`. It looks at most once in kPeriod.
  void Close(Time now);

  // Call it when the looks stop, as a client may read before the next one.
  void Forget() { stalls_.clear(); }

 private:
  struct Stall {
    int unsent_bytes = 0;
    Time since;
  };

  const std::chrono::nanoseconds patience_;
  // By the socket's inode, since descriptors are reused.
  absl::flat_hash_map<ino_t, Stall> stalls_;
  Time next_look_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_STALLED_CONNECTIONS_H_
