// When and where a failed request is sent again. gRPC's own retry policy cannot
// tell "busy" from "too big", which share a code, nor retry within a stream.

#ifndef QCONV_CLIENT_INTERNAL_RETRIES_H_
#define QCONV_CLIENT_INTERNAL_RETRIES_H_

#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "qconv/client.h"

namespace qconv::client_internal {

class Connection;
struct Target;

enum class Repeat {
  kIfUnanswered,   // Doing it twice does no harm.
  kIfRefused,      // Only if it is known not to have been done.
  kOnEachTarget,   // At once, and once for each target.
  kOnEachReplica,  // An attempt is a round of a broadcast.
};

bool IsUnanswered(const absl::Status& status);
// Whether a request that failed with `status` may be sent again.
bool MayRepeat(const absl::Status& status, Repeat repeat);

// The target of a request's latest attempt. A later request that is given the
// same trail makes its first attempt there.
struct Trail {
  Target* target = nullptr;
  // Owns `target`, if that is a single address of one of the client's targets.
  std::shared_ptr<Target> replica;
};

// The attempts of one request.
class Retries {
 public:
  // `closing` cancels the request just as the options' own token does. `trail`
  // may be null.
  Retries(Connection& connection, CallOptions options, Repeat repeat,
          std::stop_token closing = {}, std::shared_ptr<Trail> trail = nullptr);

  const CallOptions& options() const { return options_; }
  const std::stop_token& closing() const { return closing_; }

  // Makes the attempts, and waits between them, on this thread.
  absl::Status Run(absl::FunctionRef<absl::Status(Target&)> attempt);

  // OK if an attempt may start.
  absl::Status Check() const;
  Target& NextTarget();
  // How long to wait for the next attempt, if there is to be one.
  std::optional<absl::Duration> DelayAfter(const absl::Status& status);
  // Calls `then` after `delay`, or sooner if the request is cancelled.
  void CallAfter(absl::Duration delay,
                 absl::AnyInvocable<void() &&> then) const;

 private:
  bool Cancelled() const;
  // Whether it must wait for one of several targets, which gRPC cannot do.
  bool AwaitsTarget() const;

  Connection& connection_;
  CallOptions options_;
  Repeat repeat_;
  std::stop_token closing_;
  std::shared_ptr<Trail> trail_;
  Target* target_ = nullptr;
  int failures_ = 0;
};

// Sends a request once, and gives its callback the result.
template <typename Response>
using Attempt = absl::AnyInvocable<void(Retries&, Callback<Response>)>;

// The asynchronous form of Retries::Run.
template <typename Response>
void RetryAsync(Retries retries, Attempt<Response> attempt,
                Callback<Response> done) {
  struct Call {
    Retries retries;
    Attempt<Response> attempt;
    Callback<Response> done;

    static void Start(const std::shared_ptr<Call>& call) {
      if (absl::Status status = call->retries.Check(); !status.ok()) {
        return std::exchange(call->done, nullptr)(std::move(status));
      }
      call->attempt(call->retries, [call](absl::StatusOr<Response> reply) {
        if (const auto delay = call->retries.DelayAfter(reply.status())) {
          call->retries.CallAfter(*delay, [call] { Start(call); });
        } else {
          std::exchange(call->done, nullptr)(std::move(reply));
        }
      });
    }
  };
  Call::Start(std::make_shared<Call>(std::move(retries), std::move(attempt),
                                     std::move(done)));
}

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_RETRIES_H_
