// Keeps track of the open calls, to end those that wait on a silent client or
// hold memory that others need, and to drain them at shutdown.

#ifndef QCONV_SERVER_TRANSPORT_CALL_WATCH_H_
#define QCONV_SERVER_TRANSPORT_CALL_WATCH_H_

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "engine/support/clock.h"
#include "server/transport/memory_relief.h"
#include "server/transport/watched_call.h"

namespace qconv::server {

// Thread-safe.
class CallWatch {
 public:
  CallWatch(std::chrono::nanoseconds timeout, MemoryRelief relief);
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
  std::condition_variable wakes_;
  WatchedCalls calls_;
  MemoryRelief relief_;
  // Whether a call has opened since the last sweep for silent clients.
  bool active_ = false;
  bool draining_ = false;
  bool stopping_ = false;

  std::thread sweeper_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_CALL_WATCH_H_
