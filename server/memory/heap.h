// How much the process has allocated, gRPC included. use_mimalloc.cc keeps
// these counts, and with another allocator they stay 0.

#ifndef QCONV_SERVER_MEMORY_HEAP_H_
#define QCONV_SERVER_MEMORY_HEAP_H_

#include <atomic>
#include <cstdint>

namespace qconv::server {

// The blocks in use that are at least this large. Smaller ones are many, and
// add up to little.
inline constexpr int64_t kLeastCountedBlock = 4 << 10;
inline constinit std::atomic<int64_t> heap_bytes = 0;

// Those of them that are small enough to be gRPC's buffers, of up to 64 KiB.
inline constexpr int64_t kLargestBuffer = 96 << 10;
inline constinit std::atomic<int64_t> buffer_bytes = 0;

}  // namespace qconv::server

#endif  // QCONV_SERVER_MEMORY_HEAP_H_
