// What the server takes from the network at once.

#ifndef QCONV_SERVER_ADMISSION_CALL_LIMITS_H_
#define QCONV_SERVER_ADMISSION_CALL_LIMITS_H_

#include <chrono>
#include <cstdint>

namespace qconv::server {

struct CallLimits {
  // A 256 MiB tensor, and room for the rest of its request.
  int64_t message_bytes = int64_t{320} << 20;
  // Unary calls and stream messages that await their answer.
  int64_t requests = 1024;
  // Their messages and outputs, and replies that are not yet sent.
  int64_t request_memory_bytes = int64_t{2} << 30;
  // What gRPC holds of messages that are arriving or not yet parsed.
  int64_t receive_memory_bytes = int64_t{1} << 30;
  int64_t streams = 256;
  // A stream is not read while this many of its replies are unsent.
  int64_t stream_requests = 64;
  // How long a client may take to send a unary request or to take a reply.
  std::chrono::nanoseconds client_timeout = std::chrono::seconds(60);
  // Near this, freed memory goes back to the system at once. 0 is never.
  int64_t process_memory_bytes = 0;
};

// A message must fit, with the slack of the buffers that it arrives in.
constexpr int64_t LeastReceiveMemory(int64_t message_bytes) {
  return message_bytes + message_bytes / 4 + (16 << 20);
}

// How much of those limits is taken.
struct CallUsage {
  int64_t requests = 0;
  int64_t request_memory_bytes = 0;
  int64_t streams = 0;

  friend bool operator==(const CallUsage&, const CallUsage&) = default;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_ADMISSION_CALL_LIMITS_H_
