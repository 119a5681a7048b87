// What the unary and streaming calls share.

#ifndef QCONV_CLIENT_INTERNAL_CONNECTION_H_
#define QCONV_CLIENT_INTERNAL_CONNECTION_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "client/internal/replicas.h"
#include "client/internal/sharing.h"
#include "google/protobuf/message_lite.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "qconv/client.h"
#include "qconv/v1/conv_service.grpc.pb.h"

namespace qconv::client_internal {

// One of a client's targets. gRPC balances over the addresses that it has.
struct Target {
  std::string name;
  std::shared_ptr<grpc::Channel> channel;
  v1::ConvService::Stub service{channel};
};

// A client's channels, and a count of the asynchronous calls that use them.
// gRPC can resolve only one name for a channel, so a list has several.
class Connection {
 public:
  Connection(std::string_view targets, const ClientOptions& options);

  // Unless this is OK there are no targets.
  const absl::Status& status() const { return status_; }
  int target_count() const { return static_cast<int>(targets_.size()); }
  int max_attempts() const { return options_.max_attempts; }
  std::vector<std::string> target_names() const;
  // False if the targets are known to be one server.
  bool may_have_replicas() const { return may_have_replicas_; }
  // The value of the header. May be empty.
  const std::string& authorization() const { return authorization_; }
  Sharing& sharing() { return sharing_; }

  // Takes turns among the targets in the best state, and prefers any other to
  // the one that has just `failed`.
  Target& Pick(const Target* failed = nullptr);
  bool AnyReady() const;

  // A channel to `replica` alone, which lasts while any call uses it.
  std::shared_ptr<Target> Open(const Replica& replica);

  // Returns a token that stops when the client closes.
  std::stop_token BeginAsyncCall();
  void EndAsyncCall();

  // Cancels the asynchronous calls and waits for them.
  void Close();

 private:
  const absl::Status status_;
  const ClientOptions options_;
  const bool may_have_replicas_;
  std::string authorization_;
  std::vector<std::unique_ptr<Target>> targets_;
  std::atomic<size_t> turn_;
  Sharing sharing_;
  std::stop_source closing_;
  absl::Mutex mutex_;
  int64_t async_calls_ ABSL_GUARDED_BY(mutex_) = 0;
  // By target and authority.
  std::map<std::pair<std::string, std::string>, std::weak_ptr<Target>> opened_
      ABSL_GUARDED_BY(mutex_);
};

// A gRPC context that follows CallOptions.
class CallContext {
 public:
  // `closing` cancels the call just as the options' own token does.
  CallContext(const Connection& connection, const CallOptions& options,
              const std::stop_token& closing = {});

  grpc::ClientContext* get() { return &context_; }

 private:
  struct Cancel {
    grpc::ClientContext* context;
    void operator()() const { context->TryCancel(); }
  };

  grpc::ClientContext context_;
  std::stop_callback<Cancel> on_stop_;
  std::stop_callback<Cancel> on_close_;
};

// Refuses what protobuf cannot serialize, on which gRPC may abort.
absl::Status CheckSerializable(const google::protobuf::MessageLite& request);

// Both keep what RetryDelay reads.
absl::Status ToStatus(const grpc::Status& status);
absl::Status ToStatus(const v1::StreamStatus& status);

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_CONNECTION_H_
