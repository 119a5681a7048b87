// Admits calls and carries their messages to and from handlers.
//
// gRPC's unary handlers read a whole message before any of our code runs. So
// every method is registered as a stream of raw buffers, which is the same on
// the wire, and the read starts only once the call has been admitted.

#ifndef QCONV_SERVER_TRANSPORT_TRANSPORT_H_
#define QCONV_SERVER_TRANSPORT_TRANSPORT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "absl/container/node_hash_map.h"
#include "engine/support/quota.h"
#include "engine/support/worker_pool.h"
#include "google/protobuf/descriptor.h"
#include "server/admission/call_limits.h"
#include "server/monitoring/call_record.h"
#include "server/transport/call_watch.h"
#include "server/transport/pending_request.h"

namespace grpc {
class CallbackGenericService;
class ServerBuilder;
}  // namespace grpc

namespace qconv::server {

class RawService;

enum class ReplyOrder { kAsFinished, kAsRequested };

// Serves any number of services under one set of limits. It must outlive the
// gRPC server.
class Transport {
 public:
  // A unary method, which HTTP may call too.
  struct Unary {
    // Null for a probe, which has an `answer` in place of a `handler`.
    const CallLedger::Method* entry = nullptr;
    Handler handler = nullptr;
    std::function<WireMessage()> answer = nullptr;
  };

  // `on_cancel` is called after a call's cancellation flag has been set.
  // `engine_bytes` is for MemoryRelief.
  Transport(const CallLimits& limits, CallLedger& ledger,
            std::function<void()> on_cancel,
            std::function<int64_t()> engine_bytes);
  ~Transport();

  void AddUnary(const google::protobuf::MethodDescriptor& method,
                Handler handler, Role needed_role = Role::kUser);

  // A unary method that is answered at once and to anyone, past every limit.
  // Its request is never read.
  void AddProbe(const google::protobuf::MethodDescriptor& method,
                std::function<WireMessage()> answer);

  // Each request gets one reply.
  void AddStream(const google::protobuf::MethodDescriptor& method,
                 Handler handler, EnvelopeMaker make_envelope,
                 ReplyOrder order);

  // Registers the methods added so far, and applies the limits.
  void Configure(grpc::ServerBuilder& builder);

  // `method` has been added as a unary one or as a probe.
  const Unary& Find(const google::protobuf::MethodDescriptor& method) const {
    return unary_.at(&method);
  }

  // Takes a request whose message has arrived.
  void Dispatch(const Handler& handler, PendingRequest& pending,
                bool compressed);

  const CallLimits& limits() const { return limits_; }
  Quota& requests() { return requests_; }
  Quota& memory() { return memory_; }
  const Quota& streams() const { return streams_; }
  CallUsage usage() const {
    return {requests_.used(), memory_.used(), streams_.used()};
  }

  // Has every stream end with UNAVAILABLE once it has answered what it has
  // read. Returns when no call is left, or at `deadline`.
  void Drain(Time deadline);

  // For work on a message that would hold up one of gRPC's threads.
  WorkerPool& decoders() { return decoders_; }

 private:
  friend class Call;
  class StreamCall;

  RawService& ServiceOf(const google::protobuf::MethodDescriptor& method);

  const CallLimits limits_;
  CallLedger& ledger_;
  const std::function<void()> on_cancel_;
  Quota requests_;
  Quota memory_;
  Quota streams_;
  std::map<const google::protobuf::ServiceDescriptor*,
           std::unique_ptr<RawService>>
      services_;
  absl::node_hash_map<const google::protobuf::MethodDescriptor*, Unary> unary_;
  std::unique_ptr<grpc::CallbackGenericService> unknown_methods_;
  CallWatch watch_;
  WorkerPool decoders_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_TRANSPORT_H_
