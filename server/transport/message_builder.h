// A message whose size is known only once it is whole.

#ifndef QCONV_SERVER_TRANSPORT_MESSAGE_BUILDER_H_
#define QCONV_SERVER_TRANSPORT_MESSAGE_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/support/quota.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/slice.h"

namespace qconv::server {

// RESOURCE_EXHAUSTED if a message of `size` bytes is past `max_bytes`.
absl::Status CheckMessageSize(int64_t size, int64_t max_bytes);

// Takes memory in blocks as the bytes come, and counts each before it is made.
class MessageBuilder {
 public:
  MessageBuilder(Reservation& memory, int64_t max_bytes)
      : memory_(memory), max_bytes_(max_bytes) {}

  // Where the next bytes go. It is not empty.
  absl::StatusOr<std::span<uint8_t>> Room();
  // Says how much of that has been written.
  absl::Status Commit(size_t count);

  // The blocks stay counted. Call it once.
  grpc::ByteBuffer Take();

 private:
  Reservation& memory_;
  const int64_t max_bytes_;
  std::vector<grpc::Slice> blocks_;
  // Of the last block.
  std::span<uint8_t> room_;
  int64_t size_ = 0;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_MESSAGE_BUILDER_H_
