// Moves the large tensors of ordinary runs to shared memory, while that works.

#ifndef QCONV_CLIENT_INTERNAL_SHARING_H_
#define QCONV_CLIENT_INTERNAL_SHARING_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "client/internal/buffer_pool.h"
#include "qconv/v1/conv_service.pb.h"

namespace qconv::client_internal {

// The outputs that a kind of run last had. Only the server can work them out.
struct KnownOutputs {
  std::string model_id;
  std::vector<int64_t> sizes;
};

// A run with its large tensors in a buffer.
struct Loan {
  BufferPool::Buffer buffer;
  v1::RunRequest request;
  // Null if every output travels in the reply.
  std::shared_ptr<const KnownOutputs> outputs;
};

// One client's. Thread-safe.
class Sharing {
 public:
  explicit Sharing(bool allowed)
      : next_question_(allowed ? absl::InfinitePast()
                               : absl::InfiniteFuture()) {}

  // Copies the inputs. Returns nothing if the run is to go by messages.
  std::optional<Loan> Borrow(const v1::RunRequest& request);

  // Takes the outcome of the loan's request, and copies the outputs into it.
  // Returns false if the run must be repeated by messages.
  bool Settle(Loan loan, absl::StatusOr<v1::RunResponse>& reply);

  // Takes every run that has succeeded. Returns true if the caller is to ask
  // the server whether it offers shared memory, and to call TurnOn if it does.
  bool Learn(const v1::RunRequest& request, const v1::RunResponse& reply);

  void TurnOn();
  // For a while, after which the server is asked again.
  void Pause();

 private:
  BufferPool pool_;
  absl::Mutex mutex_;
  bool is_on_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Time next_question_ ABSL_GUARDED_BY(mutex_);
  // By the serialized request, without its data.
  absl::flat_hash_map<std::string, std::shared_ptr<const KnownOutputs>> known_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_SHARING_H_
