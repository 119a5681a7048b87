// From an RPC's reply to an HTTP response.

#ifndef QCONV_SERVER_HTTP_REPLY_ENCODER_H_
#define QCONV_SERVER_HTTP_REPLY_ENCODER_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "engine/support/quota.h"
#include "google/protobuf/descriptor.h"
#include "server/http/reply_form.h"
#include "server/transport/wire.h"

namespace qconv::server {

struct EncodedReply {
  // It shares the binary tensors of the reply.
  WireMessage body;
  // The size of the JSON, if binary tensors follow it.
  std::optional<int64_t> json_bytes = std::nullopt;
  // The protocol has 4xx for a server or a model that is not ready.
  int status = 200;
};

// Tensors as text count against `memory`, and may take `max_text_bytes`.
absl::StatusOr<EncodedReply> EncodeInference(const WireMessage& reply,
                                             const ReplyForm& form,
                                             int64_t max_text_bytes,
                                             Reservation& memory);

// For every other RPC.
absl::StatusOr<EncodedReply> EncodeMessage(
    const google::protobuf::MethodDescriptor& rpc, const WireMessage& reply);

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_REPLY_ENCODER_H_
