// Takes memory back from the clients that hold it, when others need it.
//
// gRPC tells nothing of a message until it is whole, and past its own limit it
// resets calls of any size and refuses health checks. So arriving messages are
// measured on the heap, and the slow ones are refused first.

#ifndef QCONV_SERVER_TRANSPORT_MEMORY_RELIEF_H_
#define QCONV_SERVER_TRANSPORT_MEMORY_RELIEF_H_

#include <chrono>
#include <cstdint>
#include <functional>

#include "engine/support/clock.h"
#include "engine/support/quota.h"
#include "server/admission/call_limits.h"
#include "server/transport/watched_call.h"

namespace qconv::server {

// Not thread-safe.
class MemoryRelief {
 public:
  static constexpr std::chrono::milliseconds kPeriod{10};
  // A client that has not taken a reply by then may have stopped.
  static constexpr std::chrono::seconds kSlowReader{2};

  // `engine_bytes` gives what is counted apart from `request_memory`.
  MemoryRelief(const CallLimits& limits, const Quota& request_memory,
               std::function<int64_t()> engine_bytes);

  // Call it about every kPeriod while calls are open. Returns whether freed
  // memory should now go back to the system.
  bool Check(const WatchedCalls& calls, Time now);

  // Whether the last check found request memory short, or a refusal so recent
  // that its retry needs whatever a stopped client holds.
  bool short_of_memory() const { return short_of_memory_; }

  // Call it when no call is open.
  void Rest() { resting_ = Measure(); }

 private:
  // Two measures that grow with what arrives. Each also grows for reasons of
  // its own, so the lesser growth counts.
  struct Heap {
    // What no limit counts.
    int64_t uncounted = 0;
    // What has the size of gRPC's buffers.
    int64_t buffers = 0;
  };

  Heap Measure() const;
  void RefuseArrivals(const WatchedCalls& calls, Time now);
  void DropUnreadReplies(const WatchedCalls& calls, Time now);

  const CallLimits limits_;
  const Quota& request_memory_;
  const std::function<int64_t()> engine_bytes_;
  // With nothing arriving.
  Heap resting_;
  // At the last check.
  int64_t last_arriving_ = 0;
  int64_t last_refusals_ = 0;
  bool short_of_memory_ = false;
  Time short_until_;
  Time next_refusal_;
  Time next_trim_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_MEMORY_RELIEF_H_
