#include "server/transport/memory_relief.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "server/memory/heap.h"
#include "server/memory/process_memory.h"

namespace qconv::server {

namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// A small request has arrived by then, even on a busy machine.
constexpr milliseconds kQuickArrival{60};
// Until then the oldest messages are spared, so that some get through. Later
// their senders may have stopped.
constexpr seconds kSlowArrival{10};
// Refused calls take this long to free their buffers.
constexpr milliseconds kRefusalPause{30};
// How far the resting size follows the heap in one check. A burst goes
// unnoticed until kQuickArrival, and must not be taken for rest.
constexpr int64_t kDriftBytes = 4 << 20;
constexpr milliseconds kTrimPause{100};

using Waiting = std::vector<std::pair<Time, WatchedCall*>>;

// The calls whose `wait` began before `cutoff`, oldest first.
Waiting WaitingSince(const WatchedCalls& calls, Time WatchedCall::Waits::* wait,
                     Time cutoff) {
  Waiting waiting;
  for (WatchedCall* const call : calls) {
    const Time since = call->waits().*wait;
    if (since < cutoff) waiting.emplace_back(since, call);
  }
  std::ranges::sort(waiting, {}, &Waiting::value_type::first);
  return waiting;
}

}  // namespace

MemoryRelief::MemoryRelief(const CallLimits& limits,
                           const Quota& request_memory,
                           std::function<int64_t()> engine_bytes)
    : limits_(limits),
      request_memory_(request_memory),
      engine_bytes_(std::move(engine_bytes)) {}

bool MemoryRelief::Check(const WatchedCalls& calls, Time now) {
  RefuseArrivals(calls, now);
  DropUnreadReplies(calls, now);
  if (limits_.process_memory_bytes == 0 || now < next_trim_) return false;
  next_trim_ = now + kTrimPause;
  return ResidentBytes() > limits_.process_memory_bytes / 4 * 3;
}

MemoryRelief::Heap MemoryRelief::Measure() const {
  return {heap_bytes - request_memory_.used() - engine_bytes_(), buffer_bytes};
}

void MemoryRelief::RefuseArrivals(const WatchedCalls& calls, Time now) {
  const Heap heap = Measure();
  const Heap growth = {heap.uncounted - resting_.uncounted,
                       heap.buffers - resting_.buffers};
  const int64_t arriving = std::min(growth.uncounted, growth.buffers);
  const bool grows =
      arriving > std::exchange(last_arriving_, arriving) + kLargestBuffer;
  const int64_t limit = limits_.receive_memory_bytes;
  const Time cutoff = now - kQuickArrival;
  if (std::ranges::none_of(calls, [cutoff](WatchedCall* call) {
        const WatchedCall::Waits waits = call->waits();
        return std::min(waits.request, waits.message) < cutoff;
      })) {
    // The heap has changed by itself, as when a driver builds kernels.
    resting_.uncounted +=
        std::clamp(growth.uncounted, -kDriftBytes, kDriftBytes);
    resting_.buffers += std::clamp(growth.buffers, -kDriftBytes, kDriftBytes);
    return;
  }
  if (arriving <= limit || now < next_refusal_) return;
  Waiting slow = WaitingSince(calls, &WatchedCall::Waits::request, cutoff);
  // An idle stream looks like one that is receiving, so streams go last, and
  // those that have waited longest are spared.
  const bool streams =
      slow.size() <= 1 && grows && arriving > limit + limit / 4;
  if (streams) slow = WaitingSince(calls, &WatchedCall::Waits::message, cutoff);
  if (slow.size() <= 1) return;
  const bool stalled = !streams && slow.front().first < now - kSlowArrival;
  const size_t half = slow.size() / 2;
  for (const auto& [since, call] :
       stalled ? std::span(slow).first(half) : std::span(slow).last(half))
    call->RefuseArrival();
  next_refusal_ = now + kRefusalPause;
}

void MemoryRelief::DropUnreadReplies(const WatchedCalls& calls, Time now) {
  const int64_t refusals = request_memory_.refusals();
  const bool refused = std::exchange(last_refusals_, refusals) != refusals;
  const bool full = request_memory_.used() > request_memory_.capacity() / 4 * 3;
  if (refused) short_until_ = now + 2 * kSlowReader;
  short_of_memory_ = full || now < short_until_;
  if (!refused && !full) return;
  const Waiting slow =
      WaitingSince(calls, &WatchedCall::Waits::reply, now - kSlowReader);
  // The last one goes only for a request that needs its room.
  for (const auto& [since, call] :
       std::span(slow).first((slow.size() + (refused ? 1 : 0)) / 2))
    call->DropReplies();
}

}  // namespace qconv::server
