#include "client/internal/retries.h"

#include <algorithm>
#include <cmath>

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "base/sleep.h"
#include "base/status_macros.h"
#include "client/internal/connection.h"
#include "client/internal/timer.h"

namespace qconv::client_internal {
namespace {

constexpr absl::Duration kFirstBackoff = absl::Milliseconds(50);
constexpr absl::Duration kMaxBackoff = absl::Seconds(2);

// Random, so that requests that failed together do not return together.
absl::Duration Backoff(int failures) {
  thread_local absl::InsecureBitGen random;
  return std::min(kFirstBackoff * std::exp2(failures - 1), kMaxBackoff) *
         absl::Uniform(random, 0.5, 1.0);
}

}  // namespace

bool IsUnanswered(const absl::Status& status) {
  // A gRPC server that is shutting down cancels the calls that it has not
  // begun.
  return absl::IsUnavailable(status) || absl::IsCancelled(status);
}

bool MayRepeat(const absl::Status& status, Repeat repeat) {
  return RetryDelay(status) ||
         (IsUnanswered(status) && repeat != Repeat::kIfRefused);
}

Retries::Retries(Connection& connection, CallOptions options, Repeat repeat,
                 std::stop_token closing, std::shared_ptr<Trail> trail)
    : connection_(connection),
      options_(std::move(options)),
      repeat_(repeat),
      closing_(std::move(closing)),
      trail_(std::move(trail)) {}

absl::Status Retries::Run(absl::FunctionRef<absl::Status(Target&)> attempt) {
  while (true) {
    QCONV_RETURN_IF_ERROR(Check());
    absl::Status status = attempt(NextTarget());
    const std::optional<absl::Duration> delay = DelayAfter(status);
    if (!delay) return status;
    SleepUnlessStopped(*delay, options_.stop_token);
  }
}

absl::Status Retries::Check() const {
  QCONV_RETURN_IF_ERROR(connection_.status());
  if (Cancelled()) return absl::CancelledError("the call was cancelled");
  // gRPC would send it, and race the reply against its timer.
  if (options_.deadline <= absl::Now()) {
    return absl::DeadlineExceededError(
        "the deadline passed before a server took the call");
  }
  return absl::OkStatus();
}

Target& Retries::NextTarget() {
  const bool follows =
      target_ == nullptr && trail_ != nullptr && trail_->target != nullptr;
  target_ = follows ? trail_->target : &connection_.Pick(target_);
  if (trail_ != nullptr) trail_->target = target_;
  return *target_;
}

std::optional<absl::Duration> Retries::DelayAfter(const absl::Status& status) {
  if (status.ok()) return std::nullopt;
  // Even if it is cancelled, as that ends the wait and is then the call's
  // status.
  if (IsUnanswered(status) && AwaitsTarget()) {
    // A round opens connections, so it is repeated less often.
    return Backoff(repeat_ == Repeat::kOnEachReplica ? 4 : 1);
  }
  if (Cancelled()) return std::nullopt;

  ++failures_;
  if (repeat_ == Repeat::kOnEachTarget) {
    if (failures_ >= connection_.target_count()) return std::nullopt;
    return absl::ZeroDuration();
  }
  if (!MayRepeat(status, repeat_) || failures_ >= connection_.max_attempts()) {
    return std::nullopt;
  }
  const absl::Duration delay =
      RetryDelay(status).value_or(absl::ZeroDuration()) + Backoff(failures_);
  // The cause is worth more now than DEADLINE_EXCEEDED later.
  if (absl::Now() + delay >= options_.deadline) return std::nullopt;
  return delay;
}

void Retries::CallAfter(absl::Duration delay,
                        absl::AnyInvocable<void() &&> then) const {
  CallAt(absl::Now() + delay, {options_.stop_token, closing_}, std::move(then));
}

bool Retries::Cancelled() const {
  return options_.stop_token.stop_requested() || closing_.stop_requested();
}

bool Retries::AwaitsTarget() const {
  if (repeat_ == Repeat::kOnEachReplica) return options_.wait_for_ready;
  return options_.wait_for_ready && connection_.target_count() > 1 &&
         repeat_ != Repeat::kIfRefused && !connection_.AnyReady();
}

}  // namespace qconv::client_internal
