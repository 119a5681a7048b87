#include "engine/opencl/runtime/memory_pool.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"

namespace qconv::opencl {
namespace {

constexpr int64_t kMinPooledBytes = 4096;
// Keeps the search for an idle buffer short.
constexpr size_t kMaxIdleBuffers = 256;

// Four sizes to an octave, so that a buffer serves many batch sizes and wastes
// at most a quarter of what it holds.
int64_t SizeClass(int64_t size) {
  size = std::max(size, kMinPooledBytes);
  return RoundUp(size,
                 static_cast<int64_t>(std::bit_floor<uint64_t>(size) / 4));
}

int64_t TotalBytes(const std::vector<Buffer>& buffers) {
  int64_t total = 0;
  for (const Buffer& buffer : buffers) total += buffer.size_bytes;
  return total;
}

absl::Status NoRoom(std::string_view what, int64_t needed, int64_t left) {
  return absl::ResourceExhaustedError(absl::StrCat(
      what, " need ", needed,
      " bytes on the device, and opencl_memory_bytes leaves ", left));
}

}  // namespace

void MemoryPool::Return::operator()(std::vector<Buffer>* buffers) const {
  const std::unique_ptr<std::vector<Buffer>> owned(buffers);
  if (weights) buffers->clear();
  {
    const std::lock_guard lock(pool->mutex_);
    (weights ? pool->weight_bytes_ : pool->lent_bytes_) -= size_bytes;
    for (Buffer& buffer : *buffers) {
      if (buffer.memory == nullptr) continue;
      pool->idle_bytes_ += buffer.size_bytes;
      pool->idle_.push_front(std::move(buffer));
    }
  }
  pool->returned_.notify_all();
}

absl::StatusOr<MemoryPool::Loan> MemoryPool::Borrow(
    std::span<const int64_t> sizes) {
  QCONV_ASSIGN_OR_RETURN(std::vector<Buffer> buffers,
                         Describe(sizes, /*pooled=*/true));
  const int64_t total = TotalBytes(buffers);
  std::unique_lock lock(mutex_);
  while (weight_bytes_ + lent_bytes_ + total > limit_bytes_) {
    if (weight_bytes_ + total > limit_bytes_) {
      return NoRoom("the tensors", total, limit_bytes_ - weight_bytes_);
    }
    returned_.wait(lock);
  }
  lent_bytes_ += total;
  for (Buffer& buffer : buffers) {
    const auto found =
        std::ranges::find(idle_, buffer.size_bytes, &Buffer::size_bytes);
    if (found == idle_.end()) continue;
    buffer = std::move(*found);
    idle_.erase(found);
    idle_bytes_ -= buffer.size_bytes;
  }
  Loan loan(new std::vector(std::move(buffers)), {this, total, false});
  QCONV_RETURN_IF_ERROR(Create(*loan, lock));
  return loan;
}

absl::StatusOr<MemoryPool::Loan> MemoryPool::AllocateWeights(
    std::span<const int64_t> sizes) {
  QCONV_ASSIGN_OR_RETURN(std::vector<Buffer> buffers,
                         Describe(sizes, /*pooled=*/false));
  const int64_t total = TotalBytes(buffers);
  std::unique_lock lock(mutex_);
  // Weights that filled the device would leave every model unable to run.
  const int64_t left = limit_bytes_ - limit_bytes_ / 4 - weight_bytes_;
  if (total > left) return NoRoom("the weights", total, left);
  // Claimed before the wait, so that new loans cannot prolong it.
  weight_bytes_ += total;
  returned_.wait(
      lock, [this] { return weight_bytes_ + lent_bytes_ <= limit_bytes_; });
  Loan loan(new std::vector(std::move(buffers)), {this, total, true});
  QCONV_RETURN_IF_ERROR(Create(*loan, lock));
  return loan;
}

int64_t MemoryPool::ImagesThatFit(std::span<const int64_t> image_sizes,
                                  int borrowers) const {
  std::unique_lock lock(mutex_);
  int64_t room = (limit_bytes_ - weight_bytes_) / borrowers;
  lock.unlock();
  int64_t image_bytes = 0;
  for (const int64_t size : image_sizes) {
    image_bytes += size + CeilDiv(size, 4);  // The most that SizeClass adds.
    room -= kMinPooledBytes;
  }
  return std::clamp<int64_t>(room / image_bytes, 0,
                             MaxTensorBytes() / std::ranges::max(image_sizes));
}

int64_t MemoryPool::MaxTensorBytes() const {
  // Kernels keep offsets in 32 bits.
  return std::min<int64_t>(context_.max_allocation_bytes,
                           std::numeric_limits<int32_t>::max()) -
         kTensorSlackBytes;
}

absl::StatusOr<std::vector<Buffer>> MemoryPool::Describe(
    std::span<const int64_t> sizes, bool pooled) const {
  std::vector<Buffer> buffers;
  buffers.reserve(sizes.size());
  for (const int64_t size : sizes) {
    if (size > MaxTensorBytes()) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "a tensor has ", size, " bytes, and the device takes at most ",
          MaxTensorBytes()));
    }
    const int64_t padded = size + kTensorSlackBytes;
    buffers.push_back(
        {.size_bytes = std::min(pooled ? SizeClass(padded) : padded,
                                context_.max_allocation_bytes)});
  }
  return buffers;
}

absl::Status MemoryPool::Create(std::vector<Buffer>& buffers,
                                std::unique_lock<std::mutex>& lock) {
  // Idle buffers are freed under the lock, or another thread could take their
  // room while they still exist.
  while (!idle_.empty() &&
         (idle_.size() > kMaxIdleBuffers ||
          weight_bytes_ + lent_bytes_ + idle_bytes_ > limit_bytes_)) {
    idle_bytes_ -= idle_.back().size_bytes;
    idle_.pop_back();
  }
  lock.unlock();
  for (Buffer& buffer : buffers) {
    if (buffer.memory != nullptr) continue;
    QCONV_ASSIGN_OR_RETURN(
        buffer.memory,
        QCONV_CL_CREATE(context_.api, clCreateBuffer, context_.handle.get(),
                        CL_MEM_READ_WRITE, buffer.size_bytes, nullptr));
  }
  return absl::OkStatus();
}

void MemoryPool::FreeIdle() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
  idle_bytes_ = 0;
}

}  // namespace qconv::opencl
