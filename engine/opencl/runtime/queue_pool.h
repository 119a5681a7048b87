// Lends a device's queues to the threads that need one.

#ifndef QCONV_ENGINE_OPENCL_RUNTIME_QUEUE_POOL_H_
#define QCONV_ENGINE_OPENCL_RUNTIME_QUEUE_POOL_H_

#include <bitset>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "engine/opencl/runtime/command_queue.h"

namespace qconv::opencl {

// Thread-safe. A thread holds one queue at most.
class QueuePool {
 public:
  struct Return {
    void operator()(CommandQueue* queue) const;

    QueuePool* pool = nullptr;
    std::bitset<kQueues> taken;
  };
  // Waits for the queue's commands when it ends.
  using Loan = std::unique_ptr<CommandQueue, Return>;

  explicit QueuePool(std::vector<std::unique_ptr<CommandQueue>> queues)
      : queues_(std::move(queues)) {}

  Loan ForBatch();
  Loan Utility();
  // The utility queue, with the others held idle, for timing.
  Loan Alone();

 private:
  // Needs `mutex_`.
  Loan Take(int index);

  const std::vector<std::unique_ptr<CommandQueue>> queues_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::bitset<kQueues> taken_;
  // Whether the holder of the utility queue waits for the others.
  bool draining_ = false;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_RUNTIME_QUEUE_POOL_H_
