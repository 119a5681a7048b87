// One asynchronous unary call, without retries.

#ifndef QCONV_CLIENT_INTERNAL_ASYNC_CALL_H_
#define QCONV_CLIENT_INTERNAL_ASYNC_CALL_H_

#include <functional>
#include <stop_token>
#include <utility>

#include "client/internal/connection.h"
#include "qconv/client.h"

namespace qconv::client_internal {

using Async = class v1::ConvService::Stub::async;

template <typename Request, typename Response>
using AsyncMethod = void (Async::*)(grpc::ClientContext*, const Request*,
                                    Response*,
                                    std::function<void(grpc::Status)>);

// `request` must last until `done` is called.
template <typename Request, typename Response>
void SendOnce(const Connection& connection, Target& target,
              AsyncMethod<Request, Response> method, const Request& request,
              const CallOptions& options, const std::stop_token& closing,
              Callback<Response> done) {
  struct Pending {
    CallContext context;
    Response response;
    Callback<Response> done;
  };
  auto* const call = new Pending{CallContext(connection, options, closing),
                                 Response(), std::move(done)};
  const auto finish = [call](const grpc::Status& status) {
    absl::StatusOr<Response> reply = std::move(call->response);
    if (!status.ok()) reply = ToStatus(status);
    Callback<Response> next = std::move(call->done);
    // First, so that no context outlives its client.
    delete call;
    std::move(next)(std::move(reply));
  };
  (target.service.async()->*method)(call->context.get(), &request,
                                    &call->response, finish);
}

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_ASYNC_CALL_H_
