#include "server/memory/process_memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/cgroup.h"

namespace qconv::server {

int64_t UsableMemoryBytes(const std::filesystem::path& root) {
  int64_t least = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const std::filesystem::path& folder : CgroupFolders(root)) {
    for (const char* const file : {"memory.max", "memory.limit_in_bytes"}) {
      // "max" does not parse.
      if (int64_t bytes = 0; std::ifstream(folder / file) >> bytes)
        least = std::min(least, bytes);
    }
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    // These count addresses, of which stacks, code and the gaps between blocks
    // take a good part.
    if (rlimit limit = {}; getrlimit(resource, &limit) == 0)
      least =
          static_cast<int64_t>(std::min<rlim_t>(least, limit.rlim_cur / 8 * 5));
  }
  return least;
}

int64_t ResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace qconv::server
