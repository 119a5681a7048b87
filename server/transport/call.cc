#include "server/transport/call.h"

#include <utility>

#include "engine/support/clock.h"
#include "engine/support/overload.h"

namespace qconv::server {

absl::Status TooMuchIsArriving() {
  return OverloadError(
      "the messages on their way in pass --max_receive_memory_bytes");
}

UnaryCall::UnaryCall(Transport& transport, const CallLedger::Method& method,
                     const CallOrigin& origin, Time deadline)
    : Call(transport, method, origin, deadline),
      PendingRequest(transport.requests(), transport.memory(),
                     Call::cancellation(), call_record(),
                     /*on_stream=*/false) {}

bool UnaryCall::Admit() {
  absl::Status admitted = call_record().access();
  if (admitted.ok()) admitted = slot().Grow(1);
  if (!admitted.ok()) {
    Finish(std::move(admitted));
    return false;
  }
  receiving_ = true;
  return true;
}

void UnaryCall::Arrived(grpc::ByteBuffer& message, bool compressed,
                        const Handler& handler) {
  if (!receiving_.exchange(false)) return;
  request().Swap(&message);
  transport().Dispatch(handler, *this, compressed);
}

void UnaryCall::EndArrival(absl::Status cause) {
  if (receiving_.exchange(false)) Finish(std::move(cause));
}

void UnaryCall::Finish(Reply reply) {
  // Before the client can see the reply and send its next request.
  slot().Release();
  Report(reply);
  sending_since_ = SteadyNow();
  request().Clear();
  if (reply.ok()) reply_ = reply->ToByteBuffer();
  KeepOnly(reply_);
  Send(reply.status(), reply_);
}

WatchedCall::Waits UnaryCall::waits() {
  return {.request = receiving_ ? start() : Time::max(),
          .reply = sending_since_};
}

void UnaryCall::EndIfStalled(Time cutoff) {
  if (start() < cutoff && receiving_) {
    EndArrival(absl::DeadlineExceededError(
        "the request did not arrive within the server's --client_timeout"));
  } else if (sending_since_.load() < cutoff) {
    DropReplies();
  }
}

void UnaryCall::DropReplies() {
  sending_since_ = Time::max();
  Abort();
}

}  // namespace qconv::server
