// Keeps track of the open calls, to end those that wait on a silent client and
// to drain them at shutdown.

#ifndef QCONV_SERVER_TRANSPORT_CALL_WATCH_H_
#define QCONV_SERVER_TRANSPORT_CALL_WATCH_H_

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "engine/support/clock.h"

namespace qconv::server {

// These run under the watch's lock, which keeps the call alive. They must not
// block or use the watch.
class WatchedCall {
 public:
  virtual ~WatchedCall() = default;

  // Ends the call if it has waited for its client since before `cutoff`.
  virtual void EndIfStalled(Time cutoff) = 0;

  // Has the call end once it has answered what it accepted.
  virtual void Drain() {}
};

// Thread-safe.
class CallWatch {
 public:
  explicit CallWatch(std::chrono::nanoseconds timeout);
  ~CallWatch();

  void Add(WatchedCall& call);
  void Remove(WatchedCall& call);

  // Drains the open calls, and any that open later.
  void Drain();

  // Returns once no call is open, or at `deadline`.
  void AwaitNoCalls(Time deadline);

 private:
  void Sweep(std::chrono::nanoseconds timeout);

  std::mutex mutex_;
  std::condition_variable emptied_;
  std::condition_variable stopped_;
  absl::flat_hash_set<WatchedCall*> calls_;
  bool draining_ = false;
  bool stopping_ = false;

  std::thread sweeper_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_CALL_WATCH_H_
