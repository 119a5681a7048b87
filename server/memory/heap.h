// How much the process has allocated, gRPC included.

#ifndef QCONV_SERVER_MEMORY_HEAP_H_
#define QCONV_SERVER_MEMORY_HEAP_H_

#include <atomic>
#include <cstdint>

namespace qconv::server {

// The blocks of at least a page that are in use. use_mimalloc.cc keeps it, and
// with another allocator it stays 0.
inline constinit std::atomic<int64_t> large_block_bytes = 0;

}  // namespace qconv::server

#endif  // QCONV_SERVER_MEMORY_HEAP_H_
