#include "client/load/threaded_sender.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace qconv::load {

int DefaultSendingThreads() {
  constexpr int kMost = 8;
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / 2,
                    1, kMost);
}

ThreadedSender::ThreadedSender(Sender& sender, int threads)
    : sender_(sender), threads_(threads) {
  if (threads > 1) pool_.emplace(threads);
}

void ThreadedSender::Send(Clock::time_point deadline, Done done) {
  if (!pool_) return sender_.Send(deadline, std::move(done));
  pool_->Post([this, deadline, posted = Clock::now(),
               done = std::move(done)]() mutable {
    const std::chrono::duration<double, std::milli> wait =
        Clock::now() - posted;
    sender_.Send(deadline,
                 [wait, done = std::move(done)](Clock::time_point arrival,
                                                Outcome outcome) mutable {
                   outcome.thread_wait_ms = wait.count();
                   std::move(done)(arrival, outcome);
                 });
  });
}

void ThreadedSender::Cancel() {
  // The old pool first sends what it holds, so that it can be cancelled too.
  if (pool_) pool_.emplace(threads_);
  sender_.Cancel();
}

}  // namespace qconv::load
