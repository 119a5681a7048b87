// What the operating system says of this process's memory.

#ifndef QCONV_SERVER_MEMORY_PROCESS_MEMORY_H_
#define QCONV_SERVER_MEMORY_PROCESS_MEMORY_H_

#include <cstdint>
#include <filesystem>

namespace qconv::server {

// The least of the machine's memory, the limits of the process's cgroups and
// what its resource limits leave. /proc and /sys are looked for under `root`.
int64_t UsableMemoryBytes(const std::filesystem::path& root = "/");

int64_t ResidentBytes();

}  // namespace qconv::server

#endif  // QCONV_SERVER_MEMORY_PROCESS_MEMORY_H_
