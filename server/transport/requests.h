// The first steps of every service's handlers.

#ifndef QCONV_SERVER_TRANSPORT_REQUESTS_H_
#define QCONV_SERVER_TRANSPORT_REQUESTS_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "engine/store/model_store.h"
#include "engine/support/overload.h"
#include "google/protobuf/message.h"
#include "proto/convert/convert.h"
#include "server/transport/pending_request.h"
#include "server/transport/wire.h"

namespace qconv::server {

// Parses the pending request, and frees the bytes that it came in.
inline absl::Status ParseRequest(PendingRequest& pending,
                                 google::protobuf::Message& request) {
  const absl::StatusOr<int64_t> field_bytes =
      ParseMessage(pending.request(), request);
  QCONV_RETURN_IF_ERROR(field_bytes.status());
  QCONV_RETURN_IF_ERROR(pending.memory().Grow(*field_bytes));
  return CheckKnownFields(request);
}

// Calls `handle(pending, request)` with a request that has parsed. Whoever
// borrows from the request keeps a copy of its pointer.
template <typename Request, typename Function>
Handler ParsingHandler(Function handle) {
  return [handle = std::move(handle)](PendingRequest& pending) {
    auto request = std::make_shared<Request>();
    absl::Status parsed =
        UnlessOutOfMemory([&] { return ParseRequest(pending, *request); });
    if (!parsed.ok()) return pending.Finish(std::move(parsed));
    handle(pending, std::shared_ptr<const Request>(std::move(request)));
  };
}

// For a method that is answered at once, from the models that are held.
template <typename Request>
Handler StoreHandler(ModelStore& store,
                     Reply (*answer)(ModelStore&, const Request&)) {
  return ParsingHandler<Request>(
      [&store, answer](PendingRequest& pending, const auto& request) {
        pending.Finish(answer(store, *request));
      });
}

// The model that a request's `model_id` or `model_name` refers to.
template <typename Request>
absl::StatusOr<ModelReference> ReferenceIn(const Request& request) {
  if (request.has_model_id()) {
    return ModelReference{ModelReference::Kind::kId, request.model_id()};
  }
  if (request.has_model_name()) {
    return ModelReference{ModelReference::Kind::kName, request.model_name()};
  }
  return absl::InvalidArgumentError(
      "the request names no model; expected model_id or model_name");
}

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_REQUESTS_H_
