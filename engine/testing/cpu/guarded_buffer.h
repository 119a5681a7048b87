// Test memory that ends, or starts, at a page that cannot be touched.

#ifndef QCONV_ENGINE_TESTING_CPU_GUARDED_BUFFER_H_
#define QCONV_ENGINE_TESTING_CPU_GUARDED_BUFFER_H_

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "absl/log/check.h"
#include "base/integers.h"

namespace qconv::testing {

class GuardedBuffer {
 public:
  static constexpr uint8_t kPoison = 0xA5;

  GuardedBuffer(int64_t size, bool guard_end) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    const int64_t usable = RoundUp(size, page);
    void* const start = mmap(nullptr, usable + 2 * page, PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    PCHECK(start != MAP_FAILED);
    mapping_ = std::span(static_cast<uint8_t*>(start), usable + 2 * page);
    const std::span<uint8_t> pages = mapping_.subspan(page, usable);
    PCHECK(mprotect(pages.data(), usable, PROT_READ | PROT_WRITE) == 0);
    std::ranges::fill(pages, kPoison);
    bytes_ = guard_end ? pages.last(size) : pages.first(size);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(mapping_.data(), mapping_.size()); }

  std::span<uint8_t> bytes() const { return bytes_; }

 private:
  std::span<uint8_t> mapping_;
  std::span<uint8_t> bytes_;
};

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_CPU_GUARDED_BUFFER_H_
