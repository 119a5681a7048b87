#include "server/transport/call_watch.h"

#include <malloc.h>

#include <algorithm>
#include <utility>

#include "server/transport/stalled_connections.h"

namespace qconv::server {

CallWatch::CallWatch(std::chrono::nanoseconds timeout, MemoryRelief relief)
    : relief_(std::move(relief)),
      sweeper_([this, timeout] { Sweep(timeout); }) {}

CallWatch::~CallWatch() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wakes_.notify_one();
  sweeper_.join();
}

void CallWatch::Add(WatchedCall& call) {
  const std::lock_guard lock(mutex_);
  if (!active_ && calls_.empty()) relief_.Rest();
  calls_.insert(&call);
  if (!std::exchange(active_, true)) wakes_.notify_one();
  if (draining_) call.Drain();
}

void CallWatch::Remove(WatchedCall& call) {
  const std::lock_guard lock(mutex_);
  calls_.erase(&call);
  if (calls_.empty()) emptied_.notify_all();
}

void CallWatch::Drain() {
  const std::lock_guard lock(mutex_);
  draining_ = true;
  for (WatchedCall* const call : calls_) call->Drain();
}

void CallWatch::AwaitNoCalls(Time deadline) {
  std::unique_lock lock(mutex_);
  emptied_.wait_until(lock, deadline, [this] { return calls_.empty(); });
}

// One sweep now and then costs less than a timer for every message.
void CallWatch::Sweep(std::chrono::nanoseconds timeout) {
  const auto period =
      std::min<std::chrono::nanoseconds>(timeout / 4, std::chrono::seconds(1));
  StalledConnections stalled(MemoryRelief::kSlowReader);
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    wakes_.wait(lock,
                [this] { return active_ || !calls_.empty() || stopping_; });
    active_ = false;
    const Time end = SteadyNow() + period;
    for (Time now; !stopping_ && now < end;) {
      wakes_.wait_for(lock, MemoryRelief::kPeriod);
      now = SteadyNow();
      const bool trim = relief_.Check(calls_, now);
      const bool short_of_memory = relief_.short_of_memory() && !calls_.empty();
      lock.unlock();
      if (short_of_memory) {
        stalled.Close(now);
      } else {
        stalled.Forget();
      }
      if (trim) malloc_trim(0);
      lock.lock();
    }
    const Time cutoff = SteadyNow() - timeout;
    for (WatchedCall* const call : calls_) call->EndIfStalled(cutoff);
  }
}

}  // namespace qconv::server
