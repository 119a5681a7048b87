#include "server/transport/transport.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "engine/support/clock.h"
#include "engine/support/overload.h"
#include "grpcpp/generic/callback_generic_service.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_callback.h"
#include "server/transport/call.h"
#include "server/transport/compression.h"
#include "server/transport/raw_service.h"
#include "server/transport/rpc_status.h"
#include "server/transport/unimplemented.h"

namespace qconv::server {
namespace {

using google::protobuf::MethodDescriptor;

constexpr int kDecoderThreads = 2;

// Parsing is mostly one copy. Below this size that is over too soon to hold up
// other calls, or to be worth a change of threads.
constexpr size_t kMaxInlineParseBytes = 2 << 20;

// Finds clients that vanished without closing their connections.
constexpr int kKeepaliveMilliseconds = 60'000;

Time DeadlineOf(const grpc::CallbackServerContext& context) {
  const auto remaining = context.deadline() - std::chrono::system_clock::now();
  return remaining > std::chrono::years(1) ? Time::max()
                                           : SteadyNow() + remaining;
}

// The first value of `key`, or empty.
std::string_view MetadataValue(const grpc::CallbackServerContext& context,
                               const char* key) {
  const auto [first, end] = context.client_metadata().equal_range(key);
  if (first == end) return {};
  return {first->second.data(), first->second.size()};
}

CallOrigin OriginOf(const grpc::CallbackServerContext& context) {
  return {.authorization = MetadataValue(context, kAuthorizationKey),
          .request_id = MetadataValue(context, kRequestIdKey),
          .peer = [&context] { return context.peer(); }};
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

class UnknownMethods final : public grpc::CallbackGenericService {
 public:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    struct Refusal final : grpc::ServerGenericBidiReactor {
      void OnDone() override { delete this; }
    };
    auto* const refusal = new Refusal;
    refusal->Finish(ToGrpcStatus(Unimplemented(context->method())));
    return refusal;
  }
};

// Base is a kind of Call. It deletes itself once it has finished and every
// reaction has returned.
template <typename Base>
class GrpcCall : public Reactor, public Base {
 public:
  void OnCancel() override { Base::Cancel(); }
  void OnDone() final {
    Base::Unwatch();
    delete this;
  }

  // Call it once, when the call is fully constructed.
  Reactor* Watched() {
    Base::Watch();
    return this;
  }

 protected:
  GrpcCall(Transport& transport, const CallLedger::Method& method,
           grpc::CallbackServerContext& context)
      : Base(transport, method, OriginOf(context), DeadlineOf(context)),
        context_(context) {
    context.AddTrailingMetadata(kRequestIdKey,
                                Base::call_record().request_id());
  }

  grpc::CallbackServerContext& context() { return context_; }

 private:
  grpc::CallbackServerContext& context_;
};

class GrpcUnaryCall final : public GrpcCall<UnaryCall> {
 public:
  GrpcUnaryCall(Transport& transport, const Transport::Unary& method,
                grpc::CallbackServerContext& context)
      : GrpcCall(transport, *method.entry, context), handler_(method.handler) {
    if (Admit()) StartRead(&incoming_);
  }

  void OnReadDone(bool ok) override {
    if (ok) return Arrived(incoming_, IsCompressed(incoming_), handler_);
    EndArrival(context().IsCancelled()
                   ? absl::CancelledError("the request was cancelled")
                   : absl::InvalidArgumentError("the call has no request"));
  }

 private:
  void Send(const absl::Status& status,
            const grpc::ByteBuffer& reply) override {
    if (!status.ok()) return Reactor::Finish(ToGrpcStatus(status));
    StartWriteAndFinish(&reply, {}, grpc::Status::OK);
  }

  void Abort() override { context().TryCancel(); }

  const Handler& handler_;
  grpc::ByteBuffer incoming_;
};

}  // namespace

class Transport::StreamCall final : public GrpcCall<Call> {
 public:
  StreamCall(Transport& transport, const CallLedger::Method& method,
             grpc::CallbackServerContext& context, const Handler& handler,
             const EnvelopeMaker& make_envelope, ReplyOrder order)
      : GrpcCall(transport, method, context),
        handler_(handler),
        make_envelope_(make_envelope),
        order_(order),
        slot_(transport.streams_) {
    absl::Status admitted = call_record().access();
    if (admitted.ok()) admitted = slot_.Grow(1);
    if (!admitted.ok()) {
      call_record().Report(admitted, SteadyNow());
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
    waiting_since_ = SteadyNow();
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
    const bool compressed = IsCompressed(message->request());
    grpc::ByteBuffer start;
    if (compressed) start = ExpandStart(message->request());
    message->envelope = make_envelope_(compressed ? start : message->request());
    if (absl::Status admitted = message->slot().Grow(1); !admitted.ok()) {
      return message->Finish(std::move(admitted));
    }
    transport().Dispatch(handler_, *message, compressed);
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
      reading_since_ = SteadyNow();
      StartRead(&incoming_);
    }
    const grpc::ByteBuffer* write = nullptr;
    if (writing_ == nullptr && unsent_.contains(written_count_)) {
      writing_ = std::move(unsent_.extract(written_count_++).mapped());
      write = &writing_->reply;
      waiting_since_ = SteadyNow();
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
  Time waiting_since_ = SteadyNow();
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
      unknown_methods_(std::make_unique<UnknownMethods>()),
      watch_(limits.client_timeout,
             MemoryRelief(limits, memory_, std::move(engine_bytes))),
      decoders_(kDecoderThreads) {}

Transport::~Transport() = default;

void Transport::AddUnary(const MethodDescriptor& method, Handler handler,
                         Role needed_role) {
  const Unary& unary = unary_[&method] = {
      &ledger_.AddMethod(method.name(), needed_role), std::move(handler)};
  ServiceOf(method).Add(
      method, [this, &unary](grpc::CallbackServerContext* context) {
        return (new GrpcUnaryCall(*this, unary, *context))->Watched();
      });
}

void Transport::AddProbe(const MethodDescriptor& method,
                         std::function<WireMessage()> answer) {
  const Unary& probe = unary_[&method] = {.answer = std::move(answer)};
  ServiceOf(method).Add(method, [&probe](grpc::CallbackServerContext*) {
    return new ProbeCall(probe.answer());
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
  builder.RegisterCallbackGenericService(unknown_methods_.get());
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits_.message_bytes));
  // The last defence, should MemoryRelief not keep up. Past this quota gRPC
  // resets calls with RESOURCE_EXHAUSTED until its buffers fit again.
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(3 * limits_.receive_memory_bytes));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                             kKeepaliveMilliseconds);
  // Dispatch expands messages, within the limits.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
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

void Transport::Dispatch(const Handler& handler, PendingRequest& pending,
                         bool compressed) {
  const size_t size = pending.request().Length();
  absl::Status admitted = pending.memory().Grow(static_cast<int64_t>(size));
  if (!admitted.ok()) return pending.Finish(std::move(admitted));
  if (size <= kMaxInlineParseBytes && !compressed) return handler(pending);
  decoders_.Post([this, &handler, &pending, compressed] {
    absl::Status wanted = pending.cancellation().Check(SteadyNow());
    if (wanted.ok() && compressed) {
      wanted = UnlessOutOfMemory([&] {
        return Expand(pending.request(), limits_.message_bytes,
                      pending.memory());
      });
    }
    if (!wanted.ok()) return pending.Finish(std::move(wanted));
    handler(pending);
  });
}

}  // namespace qconv::server
