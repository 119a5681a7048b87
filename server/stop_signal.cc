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
constinit std::atomic<bool> received = false;

[[noreturn]] void EndProcessAfter(const sigset_t& signals) {
  int signal = 0;
  sigwait(&signals, &signal);
  received = true;
  received.notify_all();
  if (const std::chrono::nanoseconds time = allowed_time; time.count() >= 0) {
    std::this_thread::sleep_for(time + kAfterGrace);
    LOG(WARNING) << "exiting while a device is still at work";
  }
  FlushLog();
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace

void StopSignal::Watch() {
  for (const int signal : {SIGHUP, SIGPIPE})
    static_cast<void>(std::signal(signal, SIG_IGN));
  // Blocked in every thread, so that only sigwait receives them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(EndProcessAfter, signals).detach();
}

void StopSignal::BeginServing(std::chrono::nanoseconds patience) {
  allowed_time = patience;
}

void StopSignal::Await() { received.wait(false); }

}  // namespace qconv::server
