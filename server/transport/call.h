// What calls have in common, whether they come over gRPC or HTTP.

#ifndef QCONV_SERVER_TRANSPORT_CALL_H_
#define QCONV_SERVER_TRANSPORT_CALL_H_

#include <atomic>

#include "absl/status/status.h"
#include "grpcpp/support/byte_buffer.h"
#include "server/monitoring/call_record.h"
#include "server/transport/pending_request.h"
#include "server/transport/transport.h"
#include "server/transport/watched_call.h"

namespace qconv::server {

// The error of a call that MemoryRelief refuses.
absl::Status TooMuchIsArriving();

class Call : public WatchedCall {
 public:
  // Call the first once the call is fully constructed, and the second before
  // any of it is destroyed.
  void Watch() { transport_.watch_.Add(*this); }
  void Unwatch() { transport_.watch_.Remove(*this); }

  // Stops its requests, which are still finished.
  void Cancel() {
    if (!cancelled_.exchange(true)) transport_.on_cancel_();
  }

 protected:
  Call(Transport& transport, const CallLedger::Method& method,
       const CallOrigin& origin, Time deadline)
      : transport_(transport), record_(method, origin), deadline_(deadline) {}

  Transport& transport() { return transport_; }
  const CallRecord& call_record() const { return record_; }
  Cancellation cancellation() const { return {deadline_, &cancelled_}; }
  bool cancelled() const { return cancelled_; }

 private:
  Transport& transport_;
  const CallRecord record_;
  const Time deadline_;
  std::atomic<bool> cancelled_ = false;
};

// One request and its reply. A subclass carries the bytes.
class UnaryCall : public Call, public PendingRequest {
 public:
  // Whether the request may be read. If not, the call has been finished.
  bool Admit();

  // After Admit, these two say how the reading ended. They do nothing if the
  // call has been ended meanwhile.
  void Arrived(grpc::ByteBuffer& message, bool compressed,
               const Handler& handler);
  void EndArrival(absl::Status cause);

  void Finish(Reply reply) override;

  Waits waits() final;
  void EndIfStalled(Time cutoff) final;
  void RefuseArrival() final { EndArrival(TooMuchIsArriving()); }
  void DropReplies() final;

 protected:
  UnaryCall(Transport& transport, const CallLedger::Method& method,
            const CallOrigin& origin, Time deadline);

  bool receiving() const { return receiving_; }

  // `reply` is empty unless `status` is OK, and lives as long as the call.
  virtual void Send(const absl::Status& status,
                    const grpc::ByteBuffer& reply) = 0;
  // Gives up on sending.
  virtual void Abort() = 0;

 private:
  // Whoever clears it decides what becomes of the call.
  std::atomic<bool> receiving_ = false;
  std::atomic<Time> sending_since_ = Time::max();
  grpc::ByteBuffer reply_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_CALL_H_
