// A device's memory, under one limit: weights, which stay, and buffers for
// tensors, which are lent for a batch and kept for the next.

#ifndef QCONV_ENGINE_OPENCL_RUNTIME_MEMORY_POOL_H_
#define QCONV_ENGINE_OPENCL_RUNTIME_MEMORY_POOL_H_

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/platform.h"

namespace qconv::opencl {

struct Buffer {
  Handle<cl_mem> memory;
  int64_t size_bytes = 0;
};

// Thread-safe. Both ways of taking memory may wait for loans to end, so their
// callers must hold no loan and no queue.
class MemoryPool {
 public:
  // Ends a loan.
  struct Return {
    void operator()(std::vector<Buffer>* buffers) const;

    MemoryPool* pool = nullptr;
    int64_t size_bytes = 0;
    bool weights = false;
  };
  // No command that uses its buffers may be pending when it ends.
  using Loan = std::unique_ptr<std::vector<Buffer>, Return>;

  MemoryPool(const Context& context, int64_t limit_bytes)
      : context_(context), limit_bytes_(limit_bytes) {}

  // A buffer of at least each size, plus kTensorSlackBytes. All are taken at
  // once, so that two batches cannot each hold half of what they need.
  absl::StatusOr<Loan> Borrow(std::span<const int64_t> sizes);
  absl::StatusOr<Loan> AllocateWeights(std::span<const int64_t> sizes);

  // For how many images of these sizes each of `borrowers` can borrow at once.
  // May be 0.
  int64_t ImagesThatFit(std::span<const int64_t> image_sizes,
                        int borrowers) const;

  // For when the device has less memory left than the limit supposes.
  void FreeIdle();

 private:
  int64_t MaxTensorBytes() const;
  // The sizes of the buffers that hold tensors of `sizes`.
  absl::StatusOr<std::vector<Buffer>> Describe(std::span<const int64_t> sizes,
                                               bool pooled) const;
  // Creates the buffers that have no memory yet, first freeing idle ones to
  // stay within the limit. Unlocks.
  absl::Status Create(std::vector<Buffer>& buffers,
                      std::unique_lock<std::mutex>& lock);

  const Context& context_;
  const int64_t limit_bytes_;

  mutable std::mutex mutex_;
  std::condition_variable returned_;
  int64_t weight_bytes_ = 0;
  int64_t lent_bytes_ = 0;
  int64_t idle_bytes_ = 0;
  // The most recently used first.
  std::list<Buffer> idle_;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_RUNTIME_MEMORY_POOL_H_
