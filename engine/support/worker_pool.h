// Threads for work too slow for a network or dispatch thread.

#ifndef QCONV_ENGINE_SUPPORT_WORKER_POOL_H_
#define QCONV_ENGINE_SUPPORT_WORKER_POOL_H_

#include <condition_variable>
#include <list>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace qconv {

class WorkerPool {
 public:
  explicit WorkerPool(int threads);
  // Runs the remaining tasks first.
  ~WorkerPool();

  // Tasks that have the same `key` run one at a time, in order, and hold no
  // thread while they wait.
  void Post(absl::AnyInvocable<void()> task, std::string key = "");

 private:
  struct Task {
    absl::AnyInvocable<void()> run;
    std::string key;
  };

  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Task> tasks_;
  std::set<std::string> running_keys_;
  bool stopping_ = false;

  std::vector<std::thread> threads_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_SUPPORT_WORKER_POOL_H_
