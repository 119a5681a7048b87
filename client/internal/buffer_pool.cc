#include "client/internal/buffer_pool.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "base/status_macros.h"

namespace qconv::client_internal {
namespace {

// Each takes a file descriptor in the server.
constexpr size_t kMaxBuffers = 64;
constexpr int64_t kMaxBytes = int64_t{1} << 30;

// Other programs need /dev/shm too, and a container's is small.
int64_t MaxBytes() {
  struct statvfs folder = {};
  if (statvfs("/dev/shm", &folder) != 0) return 0;
  return std::min<int64_t>(kMaxBytes, folder.f_blocks * folder.f_frsize / 4);
}

}  // namespace

absl::StatusOr<BufferPool::Buffer> BufferPool::Take(int64_t size_bytes) {
  const absl::MutexLock lock(mutex_);
  // The latest, which is the likeliest to be in a cache.
  const auto found =
      std::find_if(idle_.rbegin(), idle_.rend(), [&](const Buffer& buffer) {
        return std::ssize(buffer->values()) >= size_bytes;
      });
  if (found != idle_.rend()) {
    Buffer buffer = std::move(*found);
    idle_.erase(std::next(found).base());
    return buffer;
  }

  idle_.clear();  // They are too small.
  std::erase_if(all_, [](const auto& each) { return each.expired(); });
  int64_t total_bytes = size_bytes;
  for (const auto& each : all_) {
    if (const Buffer taken = each.lock()) {
      total_bytes += std::ssize(taken->values());
    }
  }
  if (all_.size() >= kMaxBuffers || total_bytes > MaxBytes()) return nullptr;
  QCONV_ASSIGN_OR_RETURN(SharedBuffer created,
                         SharedBuffer::Create(size_bytes));
  Buffer buffer = std::make_shared<const SharedBuffer>(std::move(created));
  all_.emplace_back(buffer);
  return buffer;
}

void BufferPool::GiveBack(Buffer buffer) {
  const absl::MutexLock lock(mutex_);
  idle_.push_back(std::move(buffer));
}

void BufferPool::Clear() {
  const absl::MutexLock lock(mutex_);
  idle_.clear();
}

}  // namespace qconv::client_internal
