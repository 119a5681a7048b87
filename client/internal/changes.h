// CreateModel, SetModelName and DeleteModel for a client with several replicas:
// what each asks of them, and how their replies become one.

#ifndef QCONV_CLIENT_INTERNAL_CHANGES_H_
#define QCONV_CLIENT_INTERNAL_CHANGES_H_

#include <memory>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client/internal/async_call.h"
#include "client/internal/broadcast.h"
#include "qconv/client.h"

namespace qconv::client_internal {

// `replies` is not empty.
absl::StatusOr<v1::ModelInfo> Combine(
    const std::vector<v1::ModelInfo>& replies);
absl::StatusOr<v1::SetModelNameResponse> Combine(
    const std::vector<v1::SetModelNameResponse>& replies);
absl::StatusOr<v1::DeleteModelResponse> Combine(
    const std::vector<v1::DeleteModelResponse>& replies);

template <typename Request, typename Response>
void ChangeReplicas(Connection& connection,
                    AsyncMethod<Request, Response> method,
                    std::shared_ptr<const Request> request, Repeat repeat,
                    const CallOptions& options, Callback<Response> done) {
  if (absl::Status status = CheckSerializable(*request); !status.ok()) {
    return std::move(done)(std::move(status));
  }
  constexpr bool kCreates = std::is_same_v<Request, v1::CreateModelRequest>;
  struct Replies {
    absl::Mutex mutex;
    std::vector<Response> list;
  };
  const auto replies = std::make_shared<Replies>();
  Change change;
  change.repeat = repeat;
  change.removes = std::is_same_v<Request, v1::DeleteModelRequest>;
  // Without a name, replicas cannot disagree, and runs send what one lacks.
  if constexpr (kCreates) change.is_optional = request->model().name().empty();
  change.send = [&connection, method, request = std::move(request), replies](
                    Target& target, const CallOptions& each,
                    const std::stop_token& closing, Then<absl::Status> sent) {
    SendOnce<Request, Response>(
        connection, target, method, *request, each, closing,
        [replies, sent = std::move(sent)](
            const absl::StatusOr<Response>& reply) mutable {
          if (reply.ok()) {
            const absl::MutexLock lock(replies->mutex);
            replies->list.push_back(*reply);
          }
          std::move(sent)(reply.status());
        });
  };
  Broadcast(connection, std::move(change), options,
            [replies, done = std::move(done)](
                const absl::StatusOr<std::string>& warning) mutable {
              if (!warning.ok()) return std::move(done)(warning.status());
              absl::StatusOr<Response> reply = Combine(replies->list);
              if constexpr (kCreates) {
                if (!warning->empty()) reply->add_warnings(*warning);
              }
              std::move(done)(std::move(reply));
            });
}

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_CHANGES_H_
