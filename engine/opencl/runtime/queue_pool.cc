#include "engine/opencl/runtime/queue_pool.h"

#include <mutex>

#include "engine/opencl/runtime/command_queue.h"

namespace qconv::opencl {

void QueuePool::Return::operator()(CommandQueue* queue) const {
  queue->Abandon();
  {
    const std::lock_guard lock(pool->mutex_);
    pool->taken_ &= ~taken;
  }
  pool->returned_.notify_all();
}

QueuePool::Loan QueuePool::ForBatch() {
  std::unique_lock lock(mutex_);
  while (true) {
    for (int index = 0; index < kBatchQueues && !draining_; ++index) {
      if (!taken_[index]) return Take(index);
    }
    returned_.wait(lock);
  }
}

QueuePool::Loan QueuePool::Utility() {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [this] { return !taken_[kUtilityQueue]; });
  return Take(kUtilityQueue);
}

QueuePool::Loan QueuePool::Alone() {
  Loan loan = Utility();
  std::unique_lock lock(mutex_);
  draining_ = true;
  returned_.wait(lock, [this] { return taken_.count() == 1; });
  draining_ = false;
  loan.get_deleter().taken = taken_.set();
  return loan;
}

QueuePool::Loan QueuePool::Take(int index) {
  taken_.set(index);
  return {queues_[index].get(), {this, std::bitset<kQueues>().set(index)}};
}

}  // namespace qconv::opencl
