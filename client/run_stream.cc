#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "client/internal/connection.h"
#include "client/internal/model_resend.h"
#include "client/internal/retries.h"
#include "client/internal/run_attempt.h"
#include "client/internal/stream_reactor.h"
#include "qconv/client.h"

namespace qconv {
namespace client_internal {

// Retries each run by itself, on whichever streaming call is open by then.
class RetryingStream {
 public:
  RetryingStream(Connection& connection, CallOptions options)
      : connection_(connection), options_(std::move(options)) {}

  void Run(v1::RunRequest request, Callback<v1::RunResponse> done) {
    if (!BeginRun()) {
      return std::move(done)(
          absl::FailedPreconditionError("the stream is finished"));
    }
    RunWithModel(std::bind_front(&RetryingStream::Send, this),
                 std::move(request), options_.model,
                 [this, done = std::move(done)](Reply reply) mutable {
                   std::exchange(done, nullptr)(std::move(reply));
                   // Only now, as the callback may have started another run.
                   const absl::MutexLock lock(mutex_);
                   --runs_;
                 });
  }

  absl::Status Finish() {
    const auto idle = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
      return runs_ == 0;
    };
    std::vector<std::shared_ptr<StreamReactor>> calls;
    absl::Status status;
    {
      const absl::MutexLock lock(mutex_, absl::Condition(&idle));
      finished_ = true;
      calls = calls_;
      status = status_;
    }
    for (const auto& call : calls) call->Close();
    for (const auto& call : calls) call->ended().WaitForNotification();
    return status;
  }

  void CancelAndWait() {
    closing_.request_stop();
    Finish().IgnoreError();
  }

 private:
  using Reply = absl::StatusOr<v1::RunResponse>;

  bool BeginRun() {
    const absl::MutexLock lock(mutex_);
    if (!finished_) ++runs_;
    return !finished_;
  }

  void Send(std::shared_ptr<const v1::RunRequest> request,
            Callback<v1::RunResponse> done) {
    if (absl::Status status = CheckSerializable(*request); !status.ok()) {
      return std::move(done)(std::move(status));
    }
    // Whether the latest failure was the run's own, and not the stream's.
    const auto own = std::make_shared<bool>(false);
    auto attempt = [this, own, request = std::move(request)](
                       Retries& retries, Callback<v1::RunResponse> attempted) {
      AttemptRunAsync(connection_, retries,
                      std::bind_front(&RetryingStream::SendOnCall, this,
                                      std::ref(retries), own),
                      request, std::move(attempted));
    };
    RetryAsync<v1::RunResponse>(
        Retries(connection_, options_, Repeat::kIfUnanswered,
                closing_.get_token()),
        std::move(attempt),
        [this, own, done = std::move(done)](Reply reply) mutable {
          if (!reply.ok() && !*own) {
            const absl::MutexLock lock(mutex_);
            status_.Update(reply.status());
          }
          std::move(done)(std::move(reply));
        });
  }

  void SendOnCall(Retries& retries, const std::shared_ptr<bool>& own,
                  std::shared_ptr<const v1::RunRequest> request,
                  Callback<v1::RunResponse> done) {
    const std::shared_ptr<StreamReactor> call = OpenCall(retries);
    call->Run(
        std::move(request),
        [own, call = call.get(), done = std::move(done)](Reply reply) mutable {
          *own = !reply.ok() && !call->Failed();
          // Its server is shutting down, so the retry needs another.
          if (absl::IsUnavailable(reply.status())) call->Close();
          std::move(done)(std::move(reply));
        });
  }

  // The latest call, or a new one if that takes no more runs.
  std::shared_ptr<StreamReactor> OpenCall(Retries& retries) {
    std::shared_ptr<StreamReactor> call;
    {
      const absl::MutexLock lock(mutex_);
      if (!calls_.empty() && calls_.back()->TakesRuns()) return calls_.back();
      std::erase_if(calls_, [](const auto& old) {
        return old->ended().HasBeenNotified();
      });
      call = calls_.emplace_back(std::make_shared<StreamReactor>(
          connection_, retries.NextTarget(), options_, closing_.get_token()));
    }
    call->StartCall();
    return call;
  }

  Connection& connection_;
  const CallOptions options_;
  std::stop_source closing_;

  absl::Mutex mutex_;
  std::vector<std::shared_ptr<StreamReactor>> calls_ ABSL_GUARDED_BY(mutex_);
  // Those whose callback has not returned.
  int64_t runs_ ABSL_GUARDED_BY(mutex_) = 0;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
  // The first failure of the stream that reached a run's callback.
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace client_internal

RunStream::RunStream(const Client& client, const CallOptions& options)
    : stream_(std::make_unique<client_internal::RetryingStream>(
          *client.connection_, options)) {}

RunStream::~RunStream() { stream_->CancelAndWait(); }

void RunStream::Run(v1::RunRequest request, Callback<v1::RunResponse> done) {
  stream_->Run(std::move(request), std::move(done));
}

absl::Status RunStream::Finish() { return stream_->Finish(); }

}  // namespace qconv
