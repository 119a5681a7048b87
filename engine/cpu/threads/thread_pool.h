// Runs numbered tasks on a fixed set of threads.

#ifndef QCONV_ENGINE_CPU_THREADS_THREAD_POOL_H_
#define QCONV_ENGINE_CPU_THREADS_THREAD_POOL_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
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

  // Where a thread's share of `count` tasks starts, and the one before it ends.
  // The caller's is never the smaller, so a lone task is its own.
  static int64_t FirstTask(int64_t count, int thread, int threads) {
    return (count * thread + threads - 1) / threads;
  }

  // Returns when tasks [0, count) have run. One caller at a time. A task's
  // std::bad_alloc reaches that caller.
  void Run(int64_t count, Task task);

  // Has workers spin at least so long for the next job.
  void set_spin_time(std::chrono::nanoseconds time) { spin_time_ = time; }

 private:
  // All that a thread needs of a job, in one cache line: each line that has to
  // come from another core delays the job by up to 200 ns.
  struct alignas(64) Share {
    // The unclaimed tasks: the first in the low half, the end in the high half.
    std::atomic<uint64_t> range = 0;
    // Counts the jobs.
    std::atomic<uint32_t> job = 0;
    // Read only while holding a claimed task, which keeps the job alive.
    std::optional<Task> task;
  };

  void Announce(int64_t count, Task task);
  void Work(int thread);
  // Runs what is left of one thread's share, and returns how many tasks.
  uint32_t Drain(int owner, int thread);

  std::vector<Share> shares_;
  std::atomic<std::chrono::nanoseconds> spin_time_{};
  std::atomic<bool> out_of_memory_ = false;
  std::atomic<bool> stopping_ = false;
  // Sleepers announce themselves. The library's own count of them is shared
  // with other pools, so every notification would be a system call.
  alignas(64) std::atomic<int> sleeping_workers_ = 0;
  std::atomic<uint32_t> alarm_ = 0;
  // The caller's own: the jobs, and the tasks that it has left to the workers.
  uint32_t jobs_ = 0;
  uint32_t owed_ = 0;
  // The tasks that workers have run, in all jobs. It wraps.
  alignas(64) std::atomic<uint32_t> finished_ = 0;
  std::atomic<bool> caller_sleeps_ = false;
  std::vector<std::jthread> workers_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_THREADS_THREAD_POOL_H_
