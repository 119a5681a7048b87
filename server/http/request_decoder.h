// From an HTTP request to the message of the RPC that answers it.

#ifndef QCONV_SERVER_HTTP_REQUEST_DECODER_H_
#define QCONV_SERVER_HTTP_REQUEST_DECODER_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "engine/support/quota.h"
#include "grpcpp/support/byte_buffer.h"
#include "server/http/reply_form.h"
#include "server/http/routes.h"
#include "server/transport/wire.h"

namespace qconv::server {

struct DecodedRequest {
  // It shares the binary tensors of the body.
  WireMessage message;
  ReplyForm form = {};
};

// `json_bytes` is the body's Inference-Header-Content-Length. What is made
// counts against `memory`.
absl::StatusOr<DecodedRequest> DecodeRequest(const Route& route,
                                             const grpc::ByteBuffer& body,
                                             std::optional<int64_t> json_bytes,
                                             int64_t max_message_bytes,
                                             Reservation& memory);

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_REQUEST_DECODER_H_
