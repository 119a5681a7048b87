// Waiting without sleeping, where a wake-up would take longer than the wait.

#ifndef QCONV_ENGINE_SUPPORT_SPIN_H_
#define QCONV_ENGINE_SUPPORT_SPIN_H_

#include <chrono>
#include <thread>

#include "engine/support/clock.h"

namespace qconv {

// Returns whether `done` became true within `limit`.
template <typename Done>
bool SpinUntil(std::chrono::nanoseconds limit, Done done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  do {
    for (int i = 0; i < 64; ++i) {
      if (done()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    // On a small machine the RPC threads want this core.
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Notices work that comes back to back, as from a caller who waits for each
// reply. Threads should then spin between the pieces: one that sleeps wakes
// late, and often on another core, without its caches.
class Cadence {
 public:
  void Begin(Time now) { is_back_to_back_ = now < end_ + kLongestGap; }
  void End(Time now) { end_ = now; }

  // How long to spin for more. Sparse work burns no processor time.
  std::chrono::nanoseconds spin_time() const {
    return is_back_to_back_ ? kLongestGap : std::chrono::nanoseconds(0);
  }

 private:
  // Enough for a reply to reach a Python caller, and its next call to arrive.
  static constexpr std::chrono::nanoseconds kLongestGap =
      std::chrono::milliseconds(2);

  Time end_ = Time::min();
  bool is_back_to_back_ = false;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_SUPPORT_SPIN_H_
