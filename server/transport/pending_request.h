// What a handler sees of a call, whether it is unary or a stream.

#ifndef QCONV_SERVER_TRANSPORT_PENDING_REQUEST_H_
#define QCONV_SERVER_TRANSPORT_PENDING_REQUEST_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/scheduling/batcher.h"
#include "engine/support/quota.h"
#include "grpcpp/support/byte_buffer.h"
#include "server/monitoring/call_record.h"
#include "server/transport/wire.h"

namespace qconv::server {

using Reply = absl::StatusOr<WireMessage>;

// One admitted request message and its reply.
class PendingRequest {
 public:
  PendingRequest(Quota& request_quota, Quota& memory_quota,
                 const Cancellation& cancellation, const CallRecord& record,
                 bool on_stream)
      : slot_(request_quota),
        memory_(memory_quota),
        cancellation_(cancellation),
        record_(record),
        on_stream_(on_stream) {}
  virtual ~PendingRequest() = default;

  // Unparsed. The handler may clear it.
  grpc::ByteBuffer& request() { return request_; }
  // Its place among the requests in progress.
  Reservation& slot() { return slot_; }
  // Covers the request, and then its reply until that has been sent.
  Reservation& memory() { return memory_; }
  const Cancellation& cancellation() const { return cancellation_; }
  const CallRecord& record() const { return record_; }
  // If so, the stream's next message waits until the handler returns.
  bool on_stream() const { return on_stream_; }
  // When it arrived.
  Time start() const { return start_; }

  // Its outcome will count for the model `name` too, which may be empty.
  void CountFor(const std::string& name) {
    model_series_ = record_.metrics().models().SeriesOf(name);
  }
  void ReportRun(const RunStats& stats) const {
    record_.metrics().CountRun(stats);
    if (model_series_ != nullptr) model_series_->CountBatch(stats.batch_size);
  }

  // Call it exactly once, from any thread. The request is gone afterwards.
  virtual void Finish(Reply reply) = 0;

 protected:
  void Report(const Reply& reply) const {
    record_.Report(reply.status(), start_);
    if (model_series_ == nullptr) return;
    model_series_->Count(reply.status().code(), SteadyNow() - start_);
  }
  // Once it has been answered, its reply is all the memory that it holds.
  void KeepOnly(const grpc::ByteBuffer& reply) {
    memory_.Resize(static_cast<int64_t>(reply.Length()));
  }

 private:
  grpc::ByteBuffer request_;
  Reservation slot_;
  Reservation memory_;
  const Cancellation cancellation_;
  const CallRecord& record_;
  const bool on_stream_;
  const Time start_ = SteadyNow();
  std::shared_ptr<ModelSeries> model_series_;
};

// Must see to it that the request is finished. It may hold its thread for a
// short run, and never waits.
using Handler = std::function<void(PendingRequest&)>;

// Turns the outcome of one request on a stream, good or bad, into a message.
using Envelope = std::function<WireMessage(Reply)>;

// Makes the envelope for an unparsed request, which may be about to be refused.
using EnvelopeMaker = std::function<Envelope(grpc::ByteBuffer&)>;

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_PENDING_REQUEST_H_
