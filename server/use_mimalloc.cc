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

// Smaller blocks are many and add up to little.
int64_t CountedBytes(const void* block) {
  constexpr size_t kLeastCounted = 4096;
  const size_t size = mi_usable_size(block);
  return size < kLeastCounted ? 0 : static_cast<int64_t>(size);
}

void Count(int64_t bytes) {
  if (bytes != 0)
    qconv::server::large_block_bytes.fetch_add(bytes,
                                               std::memory_order_relaxed);
}

void* Counted(void* block) {
  Count(CountedBytes(block));
  return block;
}

}  // namespace

// NOLINTBEGIN(readability-*): the C library names and declares them.
extern "C" {

void* malloc(size_t size) noexcept { return Counted(mi_malloc(size)); }
void free(void* block) noexcept {
  Count(-CountedBytes(block));
  mi_free(block);
}
void* calloc(size_t count, size_t size) noexcept {
  return Counted(mi_calloc(count, size));
}
void* realloc(void* block, size_t size) noexcept {
  const int64_t before = CountedBytes(block);
  void* const moved = Counted(mi_realloc(block, size));
  if (moved != nullptr) Count(-before);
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
