// One RunStream call, without retries.

#ifndef QCONV_CLIENT_INTERNAL_STREAM_REACTOR_H_
#define QCONV_CLIENT_INTERNAL_STREAM_REACTOR_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <stop_token>
#include <tuple>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "client/internal/connection.h"
#include "grpcpp/support/client_callback.h"
#include "qconv/client.h"

namespace qconv::client_internal {

// Always reads, so that it never deadlocks with a server that stops taking
// requests until its replies are taken. Writes start outside gRPC's reactions,
// so a hold keeps the call alive until the last read and write have ended.
// Neither gRPC nor a callback is entered with the mutex held.
class StreamReactor final
    : public grpc::ClientBidiReactor<v1::RunStreamRequest,
                                     v1::RunStreamResponse> {
 public:
  // Its owner calls StartCall.
  StreamReactor(const Connection& connection, Target& target,
                const CallOptions& options, const std::stop_token& closing)
      : context_(connection, options, closing) {
    target.service.async()->RunStream(context_.get(), this);
    AddHold();
    StartRead(&reply_);
  }

  void Run(std::shared_ptr<const v1::RunRequest> request,
           Callback<v1::RunResponse> done) {
    if (absl::Status status = Enqueue(std::move(request), done); !status.ok()) {
      std::move(done)(std::move(status));
      return;
    }
    Advance();
  }

  // Ends the call once everything is answered.
  void Close() {
    Update([this]()
               ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { finishing_ = true; });
  }

  bool TakesRuns() {
    const absl::MutexLock lock(mutex_);
    return reading_ && !write_failed_ && !finishing_;
  }

  // Whether the call as a whole has failed.
  bool Failed() {
    const absl::MutexLock lock(mutex_);
    return !status_.ok();
  }

  // It may be destroyed from then on.
  const absl::Notification& ended() const { return ended_; }

 private:
  enum class Step { kNothing, kWrite, kCloseWrites, kRemoveHold };

  struct Unsent {
    int64_t id = 0;
    std::shared_ptr<const v1::RunRequest> request;
  };

  // Takes `done` only if it succeeds.
  absl::Status Enqueue(std::shared_ptr<const v1::RunRequest> request,
                       Callback<v1::RunResponse>& done) {
    const absl::MutexLock lock(mutex_);
    if (!status_.ok()) return status_;
    if (writes_closed_) return absl::UnavailableError("the stream is closed");
    callbacks_.emplace(++last_id_, std::move(done));
    unsent_.push_back({last_id_, std::move(request)});
    ++unanswered_;
    return absl::OkStatus();
  }

  template <typename Change>
  void Update(const Change& change) {
    {
      const absl::MutexLock lock(mutex_);
      change();
    }
    Advance();
  }

  Step NextStep() {
    const absl::MutexLock lock(mutex_);
    if (writing_ || !holding_) return Step::kNothing;
    if (!reading_) {
      holding_ = false;
      return Step::kRemoveHold;
    }
    if (write_failed_ || writes_closed_) return Step::kNothing;
    if (!unsent_.empty()) {
      writing_ = true;
      borrowed_ = std::move(unsent_.front().request);
      sending_.set_id(unsent_.front().id);
      // Saves a copy of the tensors. Nothing is changed through it.
      sending_.unsafe_arena_set_allocated_request(
          const_cast<v1::RunRequest*>(borrowed_.get()));
      unsent_.pop_front();
      return Step::kWrite;
    }
    if (finishing_ && unanswered_ == 0) {
      writing_ = true;
      writes_closed_ = true;
      return Step::kCloseWrites;
    }
    return Step::kNothing;
  }

  void Advance() {
    switch (NextStep()) {
      case Step::kNothing:
        break;
      case Step::kWrite:
        StartWrite(&sending_);
        break;
      case Step::kCloseWrites:
        StartWritesDone();
        break;
      case Step::kRemoveHold:
        RemoveHold();
        break;
    }
  }

  void OnWriteDone(bool ok) override {
    std::ignore = sending_.unsafe_arena_release_request();
    borrowed_.reset();
    Update([this, ok]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      writing_ = false;
      write_failed_ = !ok;
    });
  }

  void OnWritesDoneDone(bool ok) override { OnWriteDone(ok); }

  void OnReadDone(bool ok) override {
    if (!ok) {
      Update([this]()
                 ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { reading_ = false; });
      return;
    }
    if (Callback<v1::RunResponse> done = TakeCallback(reply_.id())) {
      if (absl::Status status = ToStatus(reply_.status()); status.ok()) {
        std::move(done)(std::move(*reply_.mutable_response()));
      } else {
        std::move(done)(std::move(status));
      }
      // Only now, as the callback may have started another run.
      Update([this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { --unanswered_; });
    }
    StartRead(&reply_);
  }

  void OnDone(const grpc::Status& grpc_status) override {
    absl::Status status = ToStatus(grpc_status);
    std::map<int64_t, Callback<v1::RunResponse>> orphans;
    {
      const absl::MutexLock lock(mutex_);
      if (status.ok() && !writes_closed_) {
        status = absl::UnavailableError("the server closed the stream");
      }
      status_ = status;
      orphans.swap(callbacks_);
      unsent_.clear();
    }
    for (auto& [id, done] : orphans) std::move(done)(status);
    orphans.clear();
    ended_.Notify();
  }

  // Empty if no request has this id.
  Callback<v1::RunResponse> TakeCallback(int64_t id) {
    const absl::MutexLock lock(mutex_);
    auto node = callbacks_.extract(id);
    return node.empty() ? nullptr : std::move(node.mapped());
  }

  CallContext context_;
  // Each belongs to the one read or write in flight.
  v1::RunStreamResponse reply_;
  v1::RunStreamRequest sending_;
  std::shared_ptr<const v1::RunRequest> borrowed_;
  absl::Notification ended_;

  absl::Mutex mutex_;
  std::deque<Unsent> unsent_ ABSL_GUARDED_BY(mutex_);
  std::map<int64_t, Callback<v1::RunResponse>> callbacks_
      ABSL_GUARDED_BY(mutex_);
  int64_t last_id_ ABSL_GUARDED_BY(mutex_) = 0;
  // Runs whose callback has not returned.
  int64_t unanswered_ ABSL_GUARDED_BY(mutex_) = 0;
  bool holding_ ABSL_GUARDED_BY(mutex_) = true;
  bool reading_ ABSL_GUARDED_BY(mutex_) = true;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool write_failed_ ABSL_GUARDED_BY(mutex_) = false;
  bool finishing_ ABSL_GUARDED_BY(mutex_) = false;
  bool writes_closed_ ABSL_GUARDED_BY(mutex_) = false;
  // Set when the call ends.
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_STREAM_REACTOR_H_
