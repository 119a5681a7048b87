#include "server/transport/call_watch.h"

#include <algorithm>

namespace qconv::server {

CallWatch::CallWatch(std::chrono::nanoseconds timeout)
    : sweeper_([this, timeout] { Sweep(timeout); }) {}

CallWatch::~CallWatch() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stopped_.notify_one();
  sweeper_.join();
}

void CallWatch::Add(WatchedCall& call) {
  const std::lock_guard lock(mutex_);
  calls_.insert(&call);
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
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, period, [this] { return stopping_; })) {
    const Time cutoff = Clock::Steady().Now() - timeout;
    for (WatchedCall* const call : calls_) call->EndIfStalled(cutoff);
  }
}

}  // namespace qconv::server
