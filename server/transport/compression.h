// Requests in gzip or zlib form. gRPC would expand one whole before any limit
// applies, so it is told to leave them as they are.

#ifndef QCONV_SERVER_TRANSPORT_COMPRESSION_H_
#define QCONV_SERVER_TRANSPORT_COMPRESSION_H_

#include <cstdint>

#include "absl/status/status.h"
#include "engine/support/quota.h"
#include "grpcpp/support/byte_buffer.h"

namespace qconv::server {

// For a message that gRPC has received.
bool IsCompressed(grpc::ByteBuffer& message);

// Replaces `message` with its expanded form, which `memory` counts as it grows.
// `memory` has counted the compressed one.
absl::Status Expand(grpc::ByteBuffer& message, int64_t max_bytes,
                    Reservation& memory);

// The first bytes of the expanded form, or as many as there are before damage.
grpc::ByteBuffer ExpandStart(const grpc::ByteBuffer& message);

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_COMPRESSION_H_
