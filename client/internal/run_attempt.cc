#include "client/internal/run_attempt.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "client/internal/async_call.h"
#include "client/internal/sharing.h"

namespace qconv::client_internal {
namespace {

using Reply = absl::StatusOr<v1::RunResponse>;
using Request = std::shared_ptr<const v1::RunRequest>;

// For asking whether the server offers shared memory. No answer means no.
CallOptions QuestionOptions(const CallOptions& options) {
  return {
      .deadline = std::min(options.deadline, absl::Now() + absl::Seconds(1)),
      .stop_token = options.stop_token};
}

// Takes an attempt's last reply. Returns whether to ask the server.
bool Conclude(Sharing& sharing, const v1::RunRequest& request,
              const Reply& reply, bool was_refused) {
  if (!reply.ok()) return false;
  const bool asks = sharing.Learn(request, *reply);
  // Only now is it known that the request itself was not at fault.
  if (was_refused) sharing.Pause();
  return asks;
}

void ConcludeAsync(Connection& connection, const Retries& retries,
                   const v1::RunRequest& request, Reply reply, bool was_refused,
                   Callback<v1::RunResponse> done) {
  if (!Conclude(connection.sharing(), request, reply, was_refused)) {
    return std::move(done)(std::move(reply));
  }
  SendOnce<v1::GetServerInfoRequest, v1::ServerInfo>(
      connection, connection.Pick(), &Async::GetServerInfo,
      v1::GetServerInfoRequest::default_instance(),
      QuestionOptions(retries.options()), retries.closing(),
      [&connection, reply = std::move(reply), done = std::move(done)](
          const absl::StatusOr<v1::ServerInfo>& info) mutable {
        if (info.ok() && info->shared_memory()) connection.sharing().TurnOn();
        std::move(done)(std::move(reply));
      });
}

void SendByMessages(Connection& connection, const Retries& retries,
                    const SendRun& send, const Request& request,
                    bool was_refused, Callback<v1::RunResponse> done) {
  send(request, [&connection, &retries, request, was_refused,
                 done = std::move(done)](Reply reply) mutable {
    ConcludeAsync(connection, retries, *request, std::move(reply), was_refused,
                  std::move(done));
  });
}

}  // namespace

Reply AttemptRun(Connection& connection, const CallOptions& options,
                 absl::FunctionRef<Reply(const v1::RunRequest&)> send,
                 const v1::RunRequest& request) {
  Sharing& sharing = connection.sharing();
  std::optional<Loan> loan = sharing.Borrow(request);
  Reply reply = send(loan ? loan->request : request);
  bool was_refused = false;
  if (loan && !sharing.Settle(*std::move(loan), reply)) {
    was_refused = !reply.ok();
    reply = send(request);
  }
  if (Conclude(sharing, request, reply, was_refused)) {
    CallContext context(connection, QuestionOptions(options));
    v1::ServerInfo info;
    if (connection.Pick()
            .service.GetServerInfo(context.get(), {}, &info)
            .ok() &&
        info.shared_memory()) {
      sharing.TurnOn();
    }
  }
  return reply;
}

void AttemptRunAsync(Connection& connection, const Retries& retries,
                     const SendRun& send, Request request,
                     Callback<v1::RunResponse> done) {
  std::optional<Loan> loan = connection.sharing().Borrow(*request);
  if (!loan) {
    return SendByMessages(connection, retries, send, request,
                          /*was_refused=*/false, std::move(done));
  }
  // A copy, as a stream may still be writing it when the loan is settled.
  Request shared = std::make_shared<const v1::RunRequest>(loan->request);
  send(std::move(shared),
       [&connection, &retries, send, request = std::move(request),
        loan = *std::move(loan), done = std::move(done)](Reply reply) mutable {
         if (connection.sharing().Settle(std::move(loan), reply)) {
           return ConcludeAsync(connection, retries, *request, std::move(reply),
                                /*was_refused=*/false, std::move(done));
         }
         SendByMessages(connection, retries, send, request,
                        /*was_refused=*/!reply.ok(), std::move(done));
       });
}

}  // namespace qconv::client_internal
