// Sends on several threads, since copying and writing a request takes far
// longer than deciding when it is due.

#ifndef QCONV_CLIENT_LOAD_THREADED_SENDER_H_
#define QCONV_CLIENT_LOAD_THREADED_SENDER_H_

#include <optional>

#include "client/load/generator.h"
#include "engine/support/worker_pool.h"

namespace qconv::load {

// Half the processors, up to 8, which leaves some for replies and for a server.
int DefaultSendingThreads();

class ThreadedSender final : public Sender {
 public:
  // `sender` must outlive it, and take calls of Send from several threads.
  ThreadedSender(Sender& sender, int threads);

  void Send(Clock::time_point deadline, Done done) override;
  void Cancel() override;

 private:
  Sender& sender_;
  const int threads_;
  // Empty for one thread, which is then the caller's.
  std::optional<WorkerPool> pool_;
};

}  // namespace qconv::load

#endif  // QCONV_CLIENT_LOAD_THREADED_SENDER_H_
