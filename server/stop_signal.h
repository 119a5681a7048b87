// The server's answer to signals.

#ifndef QCONV_SERVER_STOP_SIGNAL_H_
#define QCONV_SERVER_STOP_SIGNAL_H_

#include <chrono>

namespace qconv::server {

// SIGTERM and SIGINT stop the process. SIGHUP asks for a reload, and SIGPIPE is
// ignored.
class StopSignal {
 public:
  enum Wish { kNone, kReload, kStop };

  // Call it before any thread starts. Until BeginServing no client waits for
  // anything, so a signal ends the process at once.
  static void Watch();

  // From now on a signal ends Await. The process then has `patience` and a
  // little more to end by itself, as a device's queued kernels cannot be
  // stopped.
  static void BeginServing(std::chrono::nanoseconds patience);

  // Signals that come while nobody waits count as one.
  static Wish Await();
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_STOP_SIGNAL_H_
