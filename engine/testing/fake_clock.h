// A clock that moves only when a test says so.

#ifndef QCONV_ENGINE_TESTING_FAKE_CLOCK_H_
#define QCONV_ENGINE_TESTING_FAKE_CLOCK_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "engine/support/clock.h"

namespace qconv {

class FakeClock : public Clock {
 public:
  Time Now() override { return now_.load(); }

  // Returns early and often, as it may, so that the caller sees Advance.
  void WaitUntil(std::condition_variable& condition,
                 std::unique_lock<std::mutex>& lock, Time /*time*/) override {
    condition.wait_for(lock, std::chrono::milliseconds(1));
  }

  // From one thread only.
  void Advance(std::chrono::nanoseconds duration) { now_ = Now() + duration; }

 private:
  std::atomic<Time> now_{};
};

}  // namespace qconv

#endif  // QCONV_ENGINE_TESTING_FAKE_CLOCK_H_
