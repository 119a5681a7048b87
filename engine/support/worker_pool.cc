#include "engine/support/worker_pool.h"

#include <algorithm>
#include <utility>

namespace qconv {

WorkerPool::WorkerPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::Post(absl::AnyInvocable<void()> task, std::string key) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back({std::move(task), std::move(key)});
  }
  changed_.notify_one();
}

void WorkerPool::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    const auto next = std::ranges::find_if(tasks_, [this](const Task& task) {
      return !running_keys_.contains(task.key);
    });
    if (next == tasks_.end()) {
      // Any task that is left falls to the thread that has its key.
      if (stopping_) return;
      changed_.wait(lock);
      continue;
    }
    Task task = std::move(*next);
    tasks_.erase(next);
    if (!task.key.empty()) running_keys_.insert(task.key);
    if (!tasks_.empty()) changed_.notify_one();
    lock.unlock();
    task.run();
    task.run = nullptr;  // Frees what it captured outside the lock.
    lock.lock();
    running_keys_.erase(task.key);
  }
}

}  // namespace qconv
