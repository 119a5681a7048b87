// The shared memory objects that one client's runs take turns in.

#ifndef QCONV_CLIENT_INTERNAL_BUFFER_POOL_H_
#define QCONV_CLIENT_INTERNAL_BUFFER_POOL_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "qconv/shared_buffer.h"

namespace qconv::client_internal {

// Thread-safe. A buffer that is not given back is removed with its last owner.
class BufferPool {
 public:
  using Buffer = std::shared_ptr<const SharedBuffer>;

  // At least `size_bytes`, or null at the pool's limits.
  absl::StatusOr<Buffer> Take(int64_t size_bytes);
  // Only once the server has finished with it.
  void GiveBack(Buffer buffer);
  // Removes the buffers that are not taken.
  void Clear();

 private:
  absl::Mutex mutex_;
  std::vector<Buffer> idle_ ABSL_GUARDED_BY(mutex_);
  // The taken ones too.
  std::vector<std::weak_ptr<const SharedBuffer>> all_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_BUFFER_POOL_H_
