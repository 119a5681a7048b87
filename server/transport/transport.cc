#include "server/transport/transport.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "engine/support/clock.h"
#include "engine/support/overload.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_callback.h"
#include "server/transport/raw_service.h"
#include "server/transport/rpc_status.h"

namespace qconv::server {
namespace {

using google::protobuf::MethodDescriptor;

constexpr int kDecoderThreads = 2;

// Parsing is mostly one copy. Below this size that is over too soon to hold up
// other calls, or to be worth a change of threads.
constexpr size_t kMaxInlineParseBytes = 2 << 20;

// Finds clients that vanished without closing their connections.
constexpr int kKeepaliveMilliseconds = 60'000;

Time Now() { return Clock::Steady().Now(); }

Time DeadlineOf(const grpc::CallbackServerContext& context) {
  const auto remaining = context.deadline() - std::chrono::system_clock::now();
  return remaining > std::chrono::years(1) ? Time::max() : Now() + remaining;
}

absl::Status TooMuchIsArriving() {
  return OverloadError(
      "the messages on their way in pass --max_receive_memory_bytes");
}

class ProbeCall final : public Reactor {
 public:
  explicit ProbeCall(const WireMessage& reply) : reply_(reply.ToByteBuffer()) {
    StartWriteAndFinish(&reply_, {}, grpc::Status::OK);
  }

  void OnDone() override { delete this; }

 private:
  const grpc::ByteBuffer reply_;
};

}  // namespace

// Deletes itself once it has finished and every reaction has returned.
class Transport::Call : public Reactor, public WatchedCall {
 public:
  void OnCancel() override { Cancel(); }
  void OnDone() final {
    transport_.watch_.Remove(*this);
    delete this;
  }

  // Call it once, when the call is fully constructed.
  Reactor* Watched() {
    transport_.watch_.Add(*this);
    return this;
  }

 protected:
  Call(Transport& transport, const CallLedger::Method& method,
       grpc::CallbackServerContext& context)
      : transport_(transport),
        record_(method, context),
        context_(context),
        deadline_(DeadlineOf(context)) {}

  Transport& transport() { return transport_; }
  const CallRecord& call_record() const { return record_; }
  grpc::CallbackServerContext& context() { return context_; }
  Cancellation cancellation() const { return {deadline_, &cancelled_}; }
  bool cancelled() const { return cancelled_; }

  void Cancel() {
    if (!cancelled_.exchange(true)) transport_.on_cancel_();
  }

 private:
  Transport& transport_;
  const CallRecord record_;
  grpc::CallbackServerContext& context_;
  const Time deadline_;
  std::atomic<bool> cancelled_ = false;
};

class Transport::UnaryCall final : public Call, public PendingRequest {
 public:
  UnaryCall(Transport& transport, const CallLedger::Method& method,
            grpc::CallbackServerContext& context, const Handler& handler)
      : Call(transport, method, context),
        PendingRequest(transport.requests_, transport.memory_,
                       Call::cancellation(), call_record(),
                       /*on_stream=*/false),
        handler_(handler) {
    absl::Status admitted = call_record().access();
    if (admitted.ok()) admitted = slot().Grow(1);
    if (admitted.ok()) {
      receiving_ = true;
      StartRead(&request());
    } else {
      Finish(std::move(admitted));
    }
  }

  void OnReadDone(bool ok) override {
    if (!receiving_.exchange(false)) return;  // It has been ended.
    if (!ok) {
      return Finish(
          context().IsCancelled()
              ? absl::CancelledError("the request was cancelled")
              : absl::InvalidArgumentError("the call has no request"));
    }
    transport().Dispatch(handler_, *this);
  }

  void EndIfStalled(Time cutoff) override {
    if (start() < cutoff && receiving_.exchange(false)) {
      Finish(absl::DeadlineExceededError(
          "the request did not arrive within the server's --client_timeout"));
    } else if (sending_since_.load() < cutoff) {
      DropReplies();
    }
  }

  Waits waits() override {
    return {.request = receiving_ ? start() : Time::max(),
            .reply = sending_since_};
  }

  void RefuseArrival() override {
    if (receiving_.exchange(false)) Finish(TooMuchIsArriving());
  }

  void DropReplies() override {
    sending_since_ = Time::max();
    context().TryCancel();
  }

  void Finish(Reply reply) override {
    // Before the client can see the reply and send its next request.
    slot().Release();
    Report(reply);
    sending_since_ = Now();
    if (!reply.ok()) return Reactor::Finish(ToGrpcStatus(reply.status()));
    reply_ = reply->ToByteBuffer();
    KeepOnly(reply_);
    StartWriteAndFinish(&reply_, {}, grpc::Status::OK);
  }

 private:
  const Handler& handler_;
  // Whoever clears it decides what becomes of the call.
  std::atomic<bool> receiving_ = false;
  std::atomic<Time> sending_since_ = Time::max();
  grpc::ByteBuffer reply_;
};

class Transport::StreamCall final : public Call {
 public:
  StreamCall(Transport& transport, const CallLedger::Method& method,
             grpc::CallbackServerContext& context, const Handler& handler,
             const EnvelopeMaker& make_envelope, ReplyOrder order)
      : Call(transport, method, context),
        handler_(handler),
        make_envelope_(make_envelope),
        order_(order),
        slot_(transport.streams_) {
    absl::Status admitted = call_record().access();
    if (admitted.ok()) admitted = slot_.Grow(1);
    if (!admitted.ok()) {
      call_record().Report(admitted, Now());
      finished_ = true;
      Finish(ToGrpcStatus(admitted));
      return;
    }
    Advance(std::unique_lock(mutex_));
  }

  void OnReadDone(bool ok) override {
    std::unique_lock lock(mutex_);
    reading_since_ = Time::max();
    if (ok && !finished_) {
      ++open_count_;
      open_bytes_ += static_cast<int64_t>(incoming_.Length());
      lock.unlock();
      // `reading_` stays set meanwhile, so requests are dispatched in order.
      Accept();
      lock.lock();
    }
    reading_ = false;
    client_done_ = !ok;
    Advance(std::move(lock));
  }

  void OnWriteDone(bool ok) override {
    if (!ok) Cancel();
    std::unique_lock lock(mutex_);
    --open_count_;
    open_bytes_ -= writing_->request_bytes;
    writing_.reset();
    waiting_since_ = Now();
    Advance(std::move(lock));
  }

  void EndIfStalled(Time cutoff) override {
    std::unique_lock lock(mutex_);
    if (finished_ || waiting_since_ >= cutoff) return;
    if (writing_ != nullptr) {
      lock.unlock();
      return DropReplies();
    }
    // A stream may be idle for as long as it is in nobody's way.
    if (open_count_ == 0 &&
        transport().streams_.used() >= transport().limits_.streams) {
      ending_ = {grpc::UNAVAILABLE,
                 "the stream was idle while the server was at --max_streams"};
      Advance(std::move(lock));
    }
  }

  Waits waits() override {
    const std::lock_guard lock(mutex_);
    if (cancelled()) return {};
    return {.message = ending_.ok() ? reading_since_ : Time::max(),
            .reply = writing_ != nullptr ? waiting_since_ : Time::max()};
  }

  void RefuseArrival() override {
    std::unique_lock lock(mutex_);
    if (finished_ || reading_since_ == Time::max()) return;
    call_record().Report(TooMuchIsArriving(), reading_since_);
    ending_ = ToGrpcStatus(TooMuchIsArriving());
    Advance(std::move(lock));
  }

  void DropReplies() override { context().TryCancel(); }

  void Drain() override {
    std::unique_lock lock(mutex_);
    ending_ = {grpc::UNAVAILABLE, "the server is shutting down"};
    Advance(std::move(lock));
  }

 private:
  // Owns itself until it is finished.
  struct Message final : PendingRequest {
    explicit Message(StreamCall& call)
        : PendingRequest(call.transport().requests_, call.transport().memory_,
                         call.cancellation(), call.call_record(),
                         /*on_stream=*/true),
          call(call) {}

    void Finish(Reply outcome) override {
      slot().Release();
      Report(outcome);
      request().Clear();
      reply = envelope(std::move(outcome)).ToByteBuffer();
      KeepOnly(reply);
      std::unique_lock lock(call.mutex_);
      call.unsent_.emplace(call.order_ == ReplyOrder::kAsRequested
                               ? number
                               : call.finished_count_++,
                           this);
      call.Advance(std::move(lock));
    }

    StreamCall& call;
    int64_t number = 0;
    int64_t request_bytes = 0;
    Envelope envelope;
    grpc::ByteBuffer reply;
  };

  void Accept() {
    auto* const message = new Message(*this);
    message->number = accepted_count_++;
    message->request().Swap(&incoming_);
    message->request_bytes = static_cast<int64_t>(message->request().Length());
    message->envelope = make_envelope_(message->request());
    if (absl::Status admitted = message->slot().Grow(1); !admitted.ok()) {
      return message->Finish(std::move(admitted));
    }
    transport().Dispatch(handler_, *message);
  }

  // Starts whatever can start. The call cannot finish while a write is due, but
  // may be gone once that has been started.
  void Advance(std::unique_lock<std::mutex> lock) {
    const CallLimits& limits = transport().limits_;
    const bool closed = client_done_ || cancelled();
    const bool read = !reading_ && !closed && !finished_ && ending_.ok() &&
                      open_count_ < limits.stream_requests &&
                      open_bytes_ < limits.message_bytes;
    reading_ |= read;
    // Under the lock, since a drain may finish the call while a read is due.
    if (read) {
      reading_since_ = Now();
      StartRead(&incoming_);
    }
    const grpc::ByteBuffer* write = nullptr;
    if (writing_ == nullptr && unsent_.contains(written_count_)) {
      writing_ = std::move(unsent_.extract(written_count_++).mapped());
      write = &writing_->reply;
      waiting_since_ = Now();
    }
    const bool finish = !finished_ && open_count_ == 0 &&
                        ((closed && !reading_) || !ending_.ok());
    finished_ |= finish;
    const grpc::Status status = client_done_ ? grpc::Status::OK : ending_;
    lock.unlock();

    if (write != nullptr) StartWrite(write);
    if (finish) {
      slot_.Release();
      Finish(cancelled() ? grpc::Status::CANCELLED : status);
    }
  }

  const Handler& handler_;
  const EnvelopeMaker& make_envelope_;
  const ReplyOrder order_;
  Reservation slot_;
  // These two belong to the read in flight.
  grpc::ByteBuffer incoming_;
  int64_t accepted_count_ = 0;

  std::mutex mutex_;
  bool reading_ = false;
  bool client_done_ = false;
  bool finished_ = false;
  // Not OK once the server has chosen to end the stream.
  grpc::Status ending_;
  Time reading_since_ = Time::max();
  // When the last write started or ended.
  Time waiting_since_ = Now();
  // Of the requests that have been read and whose replies have not been sent.
  int64_t open_count_ = 0;
  int64_t open_bytes_ = 0;
  int64_t finished_count_ = 0;
  int64_t written_count_ = 0;
  // By their places in the order of writing.
  std::map<int64_t, std::unique_ptr<Message>> unsent_;
  std::unique_ptr<Message> writing_;
};

Transport::Transport(const CallLimits& limits, CallLedger& ledger,
                     std::function<void()> on_cancel,
                     std::function<int64_t()> engine_bytes)
    : limits_(limits),
      ledger_(ledger),
      on_cancel_(std::move(on_cancel)),
      requests_(limits.requests, "requests in progress"),
      memory_(limits.request_memory_bytes, "bytes of requests and replies"),
      streams_(limits.streams, "open streams"),
      watch_(limits.client_timeout,
             MemoryRelief(limits, memory_, std::move(engine_bytes))),
      decoders_(kDecoderThreads) {}

Transport::~Transport() = default;

void Transport::AddUnary(const MethodDescriptor& method, Handler handler,
                         Role needed_role) {
  const auto& entry = ledger_.AddMethod(method.name(), needed_role);
  ServiceOf(method).Add(method, [this, &entry, handler = std::move(handler)](
                                    grpc::CallbackServerContext* context) {
    return (new UnaryCall(*this, entry, *context, handler))->Watched();
  });
}

void Transport::AddProbe(const MethodDescriptor& method,
                         std::function<WireMessage()> answer) {
  ServiceOf(method).Add(
      method, [answer = std::move(answer)](grpc::CallbackServerContext*) {
        return new ProbeCall(answer());
      });
}

void Transport::AddStream(const MethodDescriptor& method, Handler handler,
                          EnvelopeMaker make_envelope, ReplyOrder order) {
  const auto& entry = ledger_.AddMethod(method.name(), Role::kUser);
  ServiceOf(method).Add(method, [this, &entry, handler = std::move(handler),
                                 make_envelope = std::move(make_envelope),
                                 order](grpc::CallbackServerContext* context) {
    return (new StreamCall(*this, entry, *context, handler, make_envelope,
                           order))
        ->Watched();
  });
}

void Transport::Configure(grpc::ServerBuilder& builder) {
  for (const auto& [descriptor, service] : services_) {
    builder.RegisterService(service.get());
  }
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits_.message_bytes));
  // The last defence, should MemoryRelief not keep up. Past this quota gRPC
  // resets calls with RESOURCE_EXHAUSTED until its buffers fit again.
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(3 * limits_.receive_memory_bytes));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                             kKeepaliveMilliseconds);
  // A compressed message could expand to the limit before any check.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // Past the quotas, so that a client is refused before it is made to wait.
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             static_cast<int>(std::min<int64_t>(
                                 2 * (limits_.requests + limits_.streams),
                                 std::numeric_limits<int>::max())));
}

void Transport::Drain(Time deadline) {
  watch_.Drain();
  watch_.AwaitNoCalls(deadline);
}

RawService& Transport::ServiceOf(const MethodDescriptor& method) {
  std::unique_ptr<RawService>& service = services_[method.service()];
  if (service == nullptr) service = std::make_unique<RawService>();
  return *service;
}

void Transport::Dispatch(const Handler& handler, PendingRequest& pending) {
  const size_t size = pending.request().Length();
  absl::Status admitted = pending.memory().Grow(static_cast<int64_t>(size));
  if (!admitted.ok()) return pending.Finish(std::move(admitted));
  if (size <= kMaxInlineParseBytes) return handler(pending);
  decoders_.Post([&handler, &pending] {
    absl::Status wanted = pending.cancellation().Check(Now());
    if (!wanted.ok()) return pending.Finish(std::move(wanted));
    handler(pending);
  });
}

}  // namespace qconv::server
