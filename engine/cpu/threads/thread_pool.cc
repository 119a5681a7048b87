#include "engine/cpu/threads/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <new>
#include <optional>
#include <thread>

#include "absl/log/check.h"
#include "engine/support/spin.h"

namespace qconv::cpu {
namespace {

// Longer than the gap between two layers of a model, and about what waking a
// thread costs.
constexpr std::chrono::nanoseconds kSpinTime = std::chrono::microseconds(60);

constexpr int kEndShift = 32;

std::optional<int64_t> Claim(std::atomic<uint64_t>& share, bool from_front) {
  uint64_t range = share.load(std::memory_order_relaxed);
  while (true) {
    const auto first = static_cast<uint32_t>(range);
    const auto end = static_cast<uint32_t>(range >> kEndShift);
    if (first == end) return std::nullopt;
    const uint64_t rest =
        from_front ? range + 1 : range - (uint64_t{1} << kEndShift);
    if (share.compare_exchange_weak(range, rest, std::memory_order_acquire)) {
      return from_front ? first : end - 1;
    }
  }
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  for (int thread = 1; thread < threads; ++thread) {
    workers_.emplace_back([this, thread] { Work(thread); });
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  const auto nothing = [](int64_t, int) {};
  Announce(0, nothing);
}

void ThreadPool::Run(int64_t count, Task task) {
  if (count <= 1 || size() == 1) {
    for (int64_t i = 0; i < count; ++i) task(i, 0);
    return;
  }
  CHECK_LE(count, UINT32_MAX);
  Announce(count, task);
  owed_ += count;
  const auto is_done = [&] { return finished_ == owed_; };
  for (int owner = 0; owner < size() && (owner == 0 || !is_done()); ++owner)
    owed_ -= Drain(owner, /*thread=*/0);
  if (!SpinUntil(kSpinTime, is_done)) {
    caller_sleeps_ = true;
    for (uint32_t seen = finished_; seen != owed_; seen = finished_)
      finished_.wait(seen);
    caller_sleeps_ = false;
  }
  if (out_of_memory_ && out_of_memory_.exchange(false)) throw std::bad_alloc();
}

void ThreadPool::Announce(int64_t count, Task task) {
  ++jobs_;
  for (int thread = size() - 1; thread >= 0; --thread) {
    Share& share = shares_[thread];
    const uint64_t first = FirstTask(count, thread, size());
    const uint64_t end = FirstTask(count, thread + 1, size());
    share.task.emplace(task);
    share.range.store(end << kEndShift | first, std::memory_order_release);
    share.job.store(jobs_, std::memory_order_release);
  }
  // It writes as well, so that a worker who announces its sleep later must see
  // the job.
  if (sleeping_workers_.fetch_add(0) > 0) {
    ++alarm_;
    alarm_.notify_all();
  }
}

void ThreadPool::Work(int thread) {
  const std::atomic<uint32_t>& job = shares_[thread].job;
  for (uint32_t seen = 0;;) {
    const auto time =
        std::max(kSpinTime, spin_time_.load(std::memory_order_relaxed));
    if (!SpinUntil(time, [&] { return job != seen; })) {
      ++sleeping_workers_;
      for (uint32_t alarm = alarm_; job == seen; alarm = alarm_)
        alarm_.wait(alarm);
      --sleeping_workers_;
    }
    seen = job;
    if (stopping_) return;
    for (int i = 0; i < size(); ++i) {
      const uint32_t finished = Drain((thread + i) % size(), thread);
      if (finished == 0) continue;
      // At once, as a look at the next share takes a trip to another core.
      finished_ += finished;
      if (caller_sleeps_) finished_.notify_one();
    }
  }
}

uint32_t ThreadPool::Drain(int owner, int thread) {
  Share& share = shares_[owner];
  uint32_t finished = 0;
  while (const auto task = Claim(share.range, /*from_front=*/owner == thread)) {
    try {
      share.task.value()(*task, thread);
    } catch (const std::bad_alloc&) {
      out_of_memory_ = true;
    }
    ++finished;
  }
  return finished;
}

}  // namespace qconv::cpu
