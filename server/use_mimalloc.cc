// Makes mimalloc the allocator of the whole process, gRPC included. It reuses
// large blocks, where glibc returns them to the kernel and takes a page fault
// for every 4 KB of the next tensor.
//
// The prebuilt library exports only its mi_ names, so these are the functions
// that glibc's manual lists under "Replacing malloc", and malloc_trim.

#include <malloc.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "mimalloc.h"
#include "server/memory/heap.h"

namespace {

// Free memory returns to the kernel after this long. With the default of one
// second, a steady load takes its page faults again every second.
[[gnu::constructor]] void DelayPurging() {
  constexpr int kMilliseconds = 10'000;
  mi_option_set_default(mi_option_purge_delay, kMilliseconds);
}

// `sign` is 1 for a new block of `size` bytes, and -1 for one that is freed.
void Count(size_t size, int sign) {
  const auto bytes = static_cast<int64_t>(size);
  if (bytes < qconv::server::kLeastCountedBlock) return;
  qconv::server::heap_bytes += sign * bytes;
  if (bytes <= qconv::server::kLargestBuffer)
    qconv::server::buffer_bytes += sign * bytes;
}

void* Counted(void* block) {
  Count(mi_usable_size(block), 1);
  return block;
}

}  // namespace

// NOLINTBEGIN(readability-*): the C library names and declares them.
extern "C" {

void* malloc(size_t size) noexcept { return Counted(mi_malloc(size)); }
void free(void* block) noexcept {
  Count(mi_usable_size(block), -1);
  mi_free(block);
}
void* calloc(size_t count, size_t size) noexcept {
  return Counted(mi_calloc(count, size));
}
void* realloc(void* block, size_t size) noexcept {
  const size_t before = mi_usable_size(block);
  void* const moved = Counted(mi_realloc(block, size));
  if (moved != nullptr) Count(before, -1);
  return moved;
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return Counted(mi_aligned_alloc(alignment, size));
}
void* memalign(size_t alignment, size_t size) noexcept {
  return Counted(mi_memalign(alignment, size));
}
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  const int error = mi_posix_memalign(block, alignment, size);
  if (error == 0) Counted(*block);
  return error;
}
void* valloc(size_t size) noexcept { return Counted(mi_valloc(size)); }
void* pvalloc(size_t size) noexcept { return Counted(mi_pvalloc(size)); }
size_t malloc_usable_size(void* block) noexcept {
  return mi_usable_size(block);
}
int malloc_trim(size_t /*padding*/) noexcept {
  mi_collect(/*force=*/true);
  return 1;
}

}  // extern "C"
// NOLINTEND(readability-*)
