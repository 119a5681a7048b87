// Time, which tests replace.

#ifndef QCONV_ENGINE_SUPPORT_CLOCK_H_
#define QCONV_ENGINE_SUPPORT_CLOCK_H_

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace qconv {

using Time = std::chrono::steady_clock::time_point;

class Clock {
 public:
  static Clock& Steady() {
    static Clock* const clock = new Clock;
    return *clock;
  }

  virtual ~Clock() = default;

  virtual Time Now() { return std::chrono::steady_clock::now(); }

  // Waits for a notification or for `time`. May return early.
  virtual void WaitUntil(std::condition_variable& condition,
                         std::unique_lock<std::mutex>& lock, Time time) {
    condition.wait_until(lock, time);
  }
};

// For code that no test needs to give another clock.
inline Time SteadyNow() { return Clock::Steady().Now(); }

}  // namespace qconv

#endif  // QCONV_ENGINE_SUPPORT_CLOCK_H_
