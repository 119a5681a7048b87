#include "qconv/client.h"

#include <memory>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "base/status_macros.h"
#include "client/internal/async_call.h"
#include "client/internal/changes.h"
#include "client/internal/connection.h"
#include "client/internal/model_resend.h"
#include "client/internal/retries.h"
#include "client/internal/run_attempt.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace qconv {
namespace {

using client_internal::Async;
using client_internal::AsyncMethod;
using client_internal::CallContext;
using client_internal::CheckSerializable;
using client_internal::Connection;
using client_internal::LeadToLackingReplica;
using client_internal::Repeat;
using client_internal::Retries;
using client_internal::SendOnce;
using client_internal::Target;
using client_internal::ToStatus;
using client_internal::Trail;
using Blocking = v1::ConvService::Stub;

// A change whose reply was lost may have happened. Repeated, a deletion or a
// naming could undo what another client has done with the name since.
template <typename Request>
constexpr Repeat kRepeat =
    std::is_same_v<Request, v1::DeleteModelRequest> ||
            std::is_same_v<Request, v1::SetModelNameRequest>
        ? Repeat::kIfRefused
        : Repeat::kIfUnanswered;

// Every blocking call passes through here. It waits on the caller's thread,
// which saves the hand-off that waiting for an asynchronous call would cost.
template <typename Request, typename Response>
absl::StatusOr<Response> Call(
    Connection& connection,
    grpc::Status (Blocking::*method)(grpc::ClientContext*, const Request&,
                                     Response*),
    const Request& request, const CallOptions& options,
    std::shared_ptr<Trail> trail = nullptr) {
  QCONV_RETURN_IF_ERROR(CheckSerializable(request));
  absl::StatusOr<Response> reply;
  Retries retries(connection, options, kRepeat<Request>, /*closing=*/{},
                  std::move(trail));
  QCONV_RETURN_IF_ERROR(retries.Run([&](Target& target) {
    const auto send = [&](const Request& message) -> absl::StatusOr<Response> {
      CallContext context(connection, options);
      Response response;
      QCONV_RETURN_IF_ERROR(ToStatus(
          (target.service.*method)(context.get(), message, &response)));
      return response;
    };
    if constexpr (std::is_same_v<Request, v1::RunRequest>) {
      reply = client_internal::AttemptRun(connection, options, send, request);
    } else {
      reply = send(request);
    }
    return reply.status();
  }));
  return reply;
}

// Every asynchronous call passes through here.
template <typename Request, typename Response>
void CallAsync(Connection& connection, AsyncMethod<Request, Response> method,
               std::shared_ptr<const Request> request, Callback<Response> done,
               const CallOptions& options,
               std::shared_ptr<Trail> trail = nullptr) {
  if (absl::Status status = CheckSerializable(*request); !status.ok()) {
    std::move(done)(std::move(status));
    return;
  }
  auto attempt = [&connection, method, request = std::move(request)](
                     Retries& retries, Callback<Response> attempted) {
    const auto send = [&connection, method, &retries,
                       &target = retries.NextTarget()](
                          const std::shared_ptr<const Request>& message,
                          Callback<Response> sent) {
      SendOnce<Request, Response>(connection, target, method, *message,
                                  retries.options(), retries.closing(),
                                  [message, sent = std::move(sent)](
                                      absl::StatusOr<Response> reply) mutable {
                                    std::move(sent)(std::move(reply));
                                  });
    };
    if constexpr (std::is_same_v<Request, v1::RunRequest>) {
      client_internal::AttemptRunAsync(connection, retries, send, request,
                                       std::move(attempted));
    } else {
      send(request, std::move(attempted));
    }
  };
  client_internal::RetryAsync<Response>(
      Retries(connection, options, kRepeat<Request>,
              connection.BeginAsyncCall(), std::move(trail)),
      std::move(attempt),
      [&connection,
       done = std::move(done)](absl::StatusOr<Response> reply) mutable {
        std::exchange(done, nullptr)(std::move(reply));
        connection.EndAsyncCall();
      });
}

template <typename Request>
std::shared_ptr<const Request> Share(Request request) {
  return std::make_shared<const Request>(std::move(request));
}

// A model goes to the target that lacked it. If it took its turn instead, a
// client with one call at a time would miss that target every time.
std::shared_ptr<Trail> TrailFor(const CallOptions& options) {
  return options.model == nullptr ? nullptr : std::make_shared<Trail>();
}

// Every call that creates, names or deletes passes through here.
template <typename Request, typename Response>
void ChangeAsync(Connection& connection, AsyncMethod<Request, Response> method,
                 std::shared_ptr<const Request> request,
                 Callback<Response> done, const CallOptions& options) {
  if (connection.may_have_replicas()) {
    client_internal::ChangeReplicas(connection, method, std::move(request),
                                    kRepeat<Request>, options, std::move(done));
  } else {
    CallAsync(connection, method, std::move(request), std::move(done), options);
  }
}

template <typename Request, typename Response>
absl::StatusOr<Response> Change(Connection& connection,
                                AsyncMethod<Request, Response> method,
                                const Request& request,
                                const CallOptions& options) {
  absl::StatusOr<Response> result;
  absl::Notification ended;
  // Saves a copy of the weights: `request` outlives every call that reads it.
  const std::shared_ptr<const Request> borrowed(&request,
                                                [](const Request*) {});
  ChangeAsync<Request, Response>(
      connection, method, borrowed,
      [&](absl::StatusOr<Response> reply) {
        result = std::move(reply);
        ended.Notify();
      },
      options);
  ended.WaitForNotification();
  return result;
}

absl::Status AskHealth(Target& target, CallContext& context) {
  namespace health = grpc::health::v1;
  health::HealthCheckResponse response;
  QCONV_RETURN_IF_ERROR(ToStatus(health::Health::Stub(target.channel)
                                     .Check(context.get(), {}, &response)));
  if (response.status() == health::HealthCheckResponse::SERVING) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(absl::StrCat(
      "the server is ",
      health::HealthCheckResponse::ServingStatus_Name(response.status())));
}

}  // namespace

Client::Client(std::string_view target, const ClientOptions& options)
    : connection_(std::make_unique<Connection>(target, options)) {}

Client::~Client() { connection_->Close(); }

absl::StatusOr<v1::ConvolveResponse> Client::Convolve(
    const v1::ConvolveRequest& request, const CallOptions& options) const {
  return Call(*connection_, &Blocking::Convolve, request, options);
}

absl::StatusOr<v1::RunResponse> Client::Run(const v1::RunRequest& request,
                                            const CallOptions& options) const {
  const std::shared_ptr<Trail> trail = TrailFor(options);
  absl::StatusOr<v1::RunResponse> reply =
      Call(*connection_, &Blocking::Run, request, options, trail);
  if (!client_internal::LacksModel(reply.status(), request,
                                   options.model.get()))
    return reply;
  absl::Notification led;
  LeadToLackingReplica(*connection_, request.model_id(), options, trail,
                       [&led] { led.Notify(); });
  led.WaitForNotification();
  return client_internal::CheckSameModel(
      request.model_id(),
      Call(*connection_, &Blocking::Run,
           client_internal::WithModel(request, *options.model), options,
           trail));
}

absl::StatusOr<v1::ModelInfo> Client::CreateModel(
    const v1::CreateModelRequest& request, const CallOptions& options) const {
  return Change(*connection_, &Async::CreateModel, request, options);
}

absl::StatusOr<v1::ModelInfo> Client::GetModel(
    const v1::GetModelRequest& request, const CallOptions& options) const {
  return Call(*connection_, &Blocking::GetModel, request, options);
}

absl::StatusOr<v1::ListModelsResponse> Client::ListModels(
    const v1::ListModelsRequest& request, const CallOptions& options) const {
  return Call(*connection_, &Blocking::ListModels, request, options);
}

absl::StatusOr<v1::SetModelNameResponse> Client::SetModelName(
    const v1::SetModelNameRequest& request, const CallOptions& options) const {
  return Change(*connection_, &Async::SetModelName, request, options);
}

absl::StatusOr<v1::DeleteModelResponse> Client::DeleteModel(
    const v1::DeleteModelRequest& request, const CallOptions& options) const {
  return Change(*connection_, &Async::DeleteModel, request, options);
}

absl::StatusOr<v1::ServerInfo> Client::GetServerInfo(
    const v1::GetServerInfoRequest& request, const CallOptions& options) const {
  return Call(*connection_, &Blocking::GetServerInfo, request, options);
}

absl::Status Client::CheckHealth(const CallOptions& options) const {
  Retries retries(*connection_, options, Repeat::kOnEachTarget);
  return retries.Run([&](Target& target) {
    CallContext context(*connection_, options);
    return AskHealth(target, context);
  });
}

void Client::ConvolveAsync(v1::ConvolveRequest request,
                           Callback<v1::ConvolveResponse> done,
                           const CallOptions& options) const {
  CallAsync(*connection_, &Async::Convolve, Share(std::move(request)),
            std::move(done), options);
}

void Client::RunAsync(v1::RunRequest request, Callback<v1::RunResponse> done,
                      const CallOptions& options) const {
  const auto send = [connection = connection_.get(), options,
                     id = request.model_id(), trail = TrailFor(options)](
                        std::shared_ptr<const v1::RunRequest> run,
                        Callback<v1::RunResponse> sent) {
    const bool is_resend = trail != nullptr && trail->target != nullptr;
    if (!is_resend) {
      return CallAsync(*connection, &Async::Run, std::move(run),
                       std::move(sent), options, trail);
    }
    LeadToLackingReplica(*connection, id, options, trail,
                         [connection, options, trail, run = std::move(run),
                          sent = std::move(sent)]() mutable {
                           CallAsync(*connection, &Async::Run, std::move(run),
                                     std::move(sent), options, trail);
                         });
  };
  client_internal::RunWithModel(send, std::move(request), options.model,
                                std::move(done));
}

void Client::CreateModelAsync(v1::CreateModelRequest request,
                              Callback<v1::ModelInfo> done,
                              const CallOptions& options) const {
  ChangeAsync(*connection_, &Async::CreateModel, Share(std::move(request)),
              std::move(done), options);
}

void Client::GetModelAsync(v1::GetModelRequest request,
                           Callback<v1::ModelInfo> done,
                           const CallOptions& options) const {
  CallAsync(*connection_, &Async::GetModel, Share(std::move(request)),
            std::move(done), options);
}

void Client::ListModelsAsync(v1::ListModelsRequest request,
                             Callback<v1::ListModelsResponse> done,
                             const CallOptions& options) const {
  CallAsync(*connection_, &Async::ListModels, Share(std::move(request)),
            std::move(done), options);
}

void Client::SetModelNameAsync(v1::SetModelNameRequest request,
                               Callback<v1::SetModelNameResponse> done,
                               const CallOptions& options) const {
  ChangeAsync(*connection_, &Async::SetModelName, Share(std::move(request)),
              std::move(done), options);
}

void Client::DeleteModelAsync(v1::DeleteModelRequest request,
                              Callback<v1::DeleteModelResponse> done,
                              const CallOptions& options) const {
  ChangeAsync(*connection_, &Async::DeleteModel, Share(std::move(request)),
              std::move(done), options);
}

void Client::GetServerInfoAsync(v1::GetServerInfoRequest request,
                                Callback<v1::ServerInfo> done,
                                const CallOptions& options) const {
  CallAsync(*connection_, &Async::GetServerInfo, Share(std::move(request)),
            std::move(done), options);
}

}  // namespace qconv
