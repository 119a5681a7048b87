// Runs numbered tasks on a fixed set of threads.

#ifndef QCONV_ENGINE_CPU_THREADS_THREAD_POOL_H_
#define QCONV_ENGINE_CPU_THREADS_THREAD_POOL_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace qconv::cpu {

// Each thread starts on a contiguous share of the tasks, so that it meets the
// same data from one layer to the next, and then takes from the far end of the
// others' shares. Workers spin briefly after a job and then sleep. A job never
// waits for a worker that has not started on it.
class ThreadPool {
 public:
  // `thread` is below size().
  using Task = absl::FunctionRef<void(int64_t task, int thread)>;

  // The caller of Run is one of the `threads`.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  // Returns when tasks [0, count) have run. One caller at a time. A task's
  // std::bad_alloc reaches that caller.
  void Run(int64_t count, Task task);

  // Has workers spin at least so long for the next job.
  void set_spin_time(std::chrono::nanoseconds time) { spin_time_ = time; }

 private:
  // The unclaimed tasks: the first in the low half, the end in the high half.
  struct alignas(64) Share {
    std::atomic<uint64_t> range = 0;
  };

  void Work(int thread);
  void Drain(int thread);

  std::vector<Share> shares_;
  // Read only while holding a claimed task, which keeps the job alive.
  const Task* task_ = nullptr;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  std::atomic<std::chrono::nanoseconds> spin_time_{};
  std::atomic<bool> out_of_memory_ = false;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_THREADS_THREAD_POOL_H_
