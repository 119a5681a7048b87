#include "server/stop_signal.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "absl/log/log.h"
#include "server/monitoring/log.h"

namespace qconv::server {

namespace {

// Lets cancelled calls end, and their connections close.
constexpr std::chrono::milliseconds kAfterGrace{1250};

// Negative until the server serves.
constinit std::atomic<std::chrono::nanoseconds> allowed_time{
    std::chrono::nanoseconds(-1)};
constinit std::atomic<StopSignal::Wish> wish = StopSignal::kNone;

[[noreturn]] void EndProcessAfter(const sigset_t& signals) {
  for (int signal = SIGHUP; signal == SIGHUP;) {
    sigwait(&signals, &signal);
    wish = signal == SIGHUP ? StopSignal::kReload : StopSignal::kStop;
    wish.notify_all();
  }
  if (const std::chrono::nanoseconds time = allowed_time; time.count() >= 0) {
    std::this_thread::sleep_for(time + kAfterGrace);
    LOG(WARNING) << "exiting while a device is still at work";
  }
  FlushLog();
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace

void StopSignal::Watch() {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  // Blocked in every thread, so that only sigwait receives them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(EndProcessAfter, signals).detach();
}

void StopSignal::BeginServing(std::chrono::nanoseconds patience) {
  allowed_time = patience;
}

StopSignal::Wish StopSignal::Await() {
  wish.wait(kNone);
  return wish.exchange(kNone);
}

}  // namespace qconv::server
