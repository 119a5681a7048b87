#include "qconv/shared_buffer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace qconv {

absl::StatusOr<SharedBuffer> SharedBuffer::Create(int64_t size_bytes) {
  if (size_bytes < 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("size_bytes: got ", size_bytes, ", expected at least 1"));
  }
  const auto failure = [size_bytes](int error) {
    return absl::ErrnoToStatus(error, absl::StrCat("cannot create ", size_bytes,
                                                   " bytes of shared memory"));
  };
  std::random_device random;
  std::string key =
      absl::StrFormat("/qconv-%d-%08x%08x.held", getpid(), random(), random());
  const int descriptor =
      shm_open(key.c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return failure(errno);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  SharedBuffer buffer;
  buffer.key_ = std::move(key);

  // The lock lasts as long as the mapping. A server removes a ".held" object
  // that has bytes and no lock, since its process must have been killed.
  if (flock(descriptor, LOCK_SH | LOCK_NB) != 0) return failure(errno);
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(descriptor, 0, size_bytes);
  if (error != 0) return failure(error);
  void* const data = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE,
                          MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) return failure(errno);
  buffer.bytes_ = std::span(static_cast<uint8_t*>(data), size_bytes);
  return buffer;
}

SharedBuffer::SharedBuffer(SharedBuffer&& other) noexcept
    : key_(std::exchange(other.key_, {})),
      bytes_(std::exchange(other.bytes_, {})) {}

SharedBuffer& SharedBuffer::operator=(SharedBuffer&& other) noexcept {
  SharedBuffer taken(std::move(other));
  std::swap(key_, taken.key_);
  std::swap(bytes_, taken.bytes_);
  return *this;
}

SharedBuffer::~SharedBuffer() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  if (!key_.empty()) shm_unlink(key_.c_str());
}

v1::SharedMemoryRange SharedBuffer::Range(int64_t offset,
                                          int64_t size_bytes) const {
  v1::SharedMemoryRange range;
  range.set_key(key_);
  range.set_offset(offset);
  range.set_size_bytes(size_bytes);
  return range;
}

}  // namespace qconv
