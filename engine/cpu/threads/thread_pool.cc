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
  ++generation_;
  generation_.notify_all();
}

void ThreadPool::Run(int64_t count, Task task) {
  if (count <= 1 || size() == 1) {
    for (int64_t i = 0; i < count; ++i) task(i, 0);
    return;
  }
  CHECK_LE(count, UINT32_MAX);
  task_ = &task;
  unfinished_.store(count, std::memory_order_relaxed);
  for (int thread = 0; thread < size(); ++thread) {
    const uint64_t first = count * thread / size();
    const uint64_t end = count * (thread + 1) / size();
    shares_[thread].range.store(end << kEndShift | first,
                                std::memory_order_release);
  }
  ++generation_;
  generation_.notify_all();

  Drain(0);
  if (!SpinUntil(kSpinTime, [&] { return unfinished_ == 0; })) {
    for (int64_t left = unfinished_; left != 0; left = unfinished_) {
      unfinished_.wait(left);
    }
  }
  if (out_of_memory_ && out_of_memory_.exchange(false)) throw std::bad_alloc();
}

void ThreadPool::Work(int thread) {
  for (uint32_t seen = 0;;) {
    const auto time =
        std::max(kSpinTime, spin_time_.load(std::memory_order_relaxed));
    if (!SpinUntil(time, [&] { return generation_ != seen; }))
      generation_.wait(seen);
    seen = generation_;
    if (stopping_) return;
    Drain(thread);
  }
}

void ThreadPool::Drain(int thread) {
  int64_t finished = 0;
  for (int i = 0; i < size(); ++i) {
    Share& share = shares_[(thread + i) % size()];
    while (const auto task = Claim(share.range,
                                   /*from_front=*/i == 0)) {
      try {
        (*task_)(*task, thread);
      } catch (const std::bad_alloc&) {
        out_of_memory_ = true;
      }
      ++finished;
    }
  }
  if (finished != 0 && unfinished_.fetch_sub(finished) == finished) {
    unfinished_.notify_one();
  }
}

}  // namespace qconv::cpu
