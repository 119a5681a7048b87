// The C++ client of a qconv server. docs/client.md is its manual, and
// proto/qconv/v1 documents the requests.

#ifndef QCONV_CLIENT_CLIENT_H_
#define QCONV_CLIENT_CLIENT_H_

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "qconv/tensor.h"              // IWYU pragma: export
#include "qconv/v1/conv_service.pb.h"  // IWYU pragma: export

namespace qconv {

namespace client_internal {
class Connection;
class RetryingStream;
}  // namespace client_internal

struct ClientOptions {
  // Encrypts, and checks the server's certificate. Setting any of the next
  // three, which are PEM text, turns it on too.
  bool tls = false;
  // The authorities to trust. Empty for the system's.
  std::string tls_ca = {};
  // The client's certificate chain and private key, for mutual TLS.
  std::string tls_cert = {};
  std::string tls_key = {};
  // A bearer token. It needs TLS, except on loopback and Unix sockets.
  std::string token = {};
  // How often a request is sent to servers that are unavailable or busy. 1
  // means no retries.
  int max_attempts = 5;
  // Lets runs pass their large tensors in shared memory, if the server is on
  // this machine and offers it.
  bool shared_memory = true;
};

struct CallOptions {
  // For all the attempts together. Past it the call fails with
  // DEADLINE_EXCEEDED.
  absl::Time deadline = absl::InfiniteFuture();
  // A stop request fails the call with CANCELLED.
  std::stop_token stop_token = {};
  // Waits for a server that cannot be reached yet, instead of failing with
  // UNAVAILABLE.
  bool wait_for_ready = false;
  // For a run by `model_id`: the model with that id. If the server lacks it,
  // the run is sent again with the model inside, but not its name.
  std::shared_ptr<const v1::Model> model = nullptr;
};

// Called exactly once: on one of gRPC's threads, or on the caller's if the
// request cannot be sent. It may start further calls, but must not block.
template <typename Response>
using Callback = absl::AnyInvocable<void(absl::StatusOr<Response>) &&>;

// How long to wait before sending the same request again, if `status` says that
// the server is busy. A RESOURCE_EXHAUSTED without it means "too big".
std::optional<absl::Duration> RetryDelay(const absl::Status& status);

// Thread-safe. Its calls share one connection to each server, made when first
// needed.
class Client {
 public:
  // `target` is HOST:PORT or any other gRPC name, such as unix:PATH, or several
  // between commas. Calls take turns over every healthy address. If `target` or
  // `options` is unusable, each call fails with INVALID_ARGUMENT.
  explicit Client(std::string_view target, const ClientOptions& options = {});

  // Cancels the asynchronous calls in flight and waits for their callbacks, so
  // a callback must not destroy its client.
  ~Client();

  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  absl::StatusOr<v1::ConvolveResponse> Convolve(
      const v1::ConvolveRequest& request,
      const CallOptions& options = {}) const;
  absl::StatusOr<v1::RunResponse> Run(const v1::RunRequest& request,
                                      const CallOptions& options = {}) const;
  // CreateModel, SetModelName and DeleteModel go to every replica, and their
  // error names those that they missed.
  absl::StatusOr<v1::ModelInfo> CreateModel(
      const v1::CreateModelRequest& request,
      const CallOptions& options = {}) const;
  absl::StatusOr<v1::ModelInfo> GetModel(const v1::GetModelRequest& request,
                                         const CallOptions& options = {}) const;
  absl::StatusOr<v1::ListModelsResponse> ListModels(
      const v1::ListModelsRequest& request,
      const CallOptions& options = {}) const;
  absl::StatusOr<v1::SetModelNameResponse> SetModelName(
      const v1::SetModelNameRequest& request,
      const CallOptions& options = {}) const;
  absl::StatusOr<v1::DeleteModelResponse> DeleteModel(
      const v1::DeleteModelRequest& request,
      const CallOptions& options = {}) const;
  absl::StatusOr<v1::ServerInfo> GetServerInfo(
      const v1::GetServerInfoRequest& request,
      const CallOptions& options = {}) const;

  // OK if a server takes calls, and otherwise UNAVAILABLE, without retries.
  absl::Status CheckHealth(const CallOptions& options = {}) const;

  // These return at once. Move a request in to save a copy of its tensors.
  void ConvolveAsync(v1::ConvolveRequest request,
                     Callback<v1::ConvolveResponse> done,
                     const CallOptions& options = {}) const;
  void RunAsync(v1::RunRequest request, Callback<v1::RunResponse> done,
                const CallOptions& options = {}) const;
  void CreateModelAsync(v1::CreateModelRequest request,
                        Callback<v1::ModelInfo> done,
                        const CallOptions& options = {}) const;
  void GetModelAsync(v1::GetModelRequest request, Callback<v1::ModelInfo> done,
                     const CallOptions& options = {}) const;
  void ListModelsAsync(v1::ListModelsRequest request,
                       Callback<v1::ListModelsResponse> done,
                       const CallOptions& options = {}) const;
  void SetModelNameAsync(v1::SetModelNameRequest request,
                         Callback<v1::SetModelNameResponse> done,
                         const CallOptions& options = {}) const;
  void DeleteModelAsync(v1::DeleteModelRequest request,
                        Callback<v1::DeleteModelResponse> done,
                        const CallOptions& options = {}) const;
  void GetServerInfoAsync(v1::GetServerInfoRequest request,
                          Callback<v1::ServerInfo> done,
                          const CallOptions& options = {}) const;

 private:
  friend class RunStream;

  std::unique_ptr<client_internal::Connection> connection_;
};

// Many runs over one streaming call. Replies come as they finish, and a request
// that fails does not end the stream. If the call breaks, what is unanswered is
// retried on a new one. Thread-safe.
class RunStream {
 public:
  // `client` must outlive the stream. `options` apply to the stream as a whole.
  explicit RunStream(const Client& client, const CallOptions& options = {});

  // Cancels what is unanswered and waits for its callbacks, so a callback must
  // not destroy its stream.
  ~RunStream();

  RunStream(const RunStream&) = delete;
  RunStream& operator=(const RunStream&) = delete;

  // Returns at once: requests stay in memory until they are answered,
  // so the caller bounds how many are in flight. After Finish, `done` gets
  // FAILED_PRECONDITION before this returns.
  void Run(v1::RunRequest request, Callback<v1::RunResponse> done);

  // Waits for every callback, those of runs started by callbacks included, then
  // closes the stream. OK unless a run failed because the stream itself did.
  absl::Status Finish();

 private:
  std::unique_ptr<client_internal::RetryingStream> stream_;
};

}  // namespace qconv

#endif  // QCONV_CLIENT_CLIENT_H_
