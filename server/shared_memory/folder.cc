#include "server/shared_memory/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <system_error>

namespace qconv::server {
namespace {

void RemoveIfAbandoned(const std::filesystem::path& path) {
  const int descriptor = open(
      path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) return;
  struct stat facts = {};
  // The size first: an empty object may be about to get its lock.
  if (fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode) &&
      facts.st_size > 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
    unlink(path.c_str());
  }
  close(descriptor);
}

}  // namespace

void RemoveAbandonedObjects() {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(kSharedMemoryFolder, error);
       !error && entry != std::filesystem::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with("qconv-") && name.ends_with(".held")) {
      RemoveIfAbandoned(entry->path());
    }
  }
}

}  // namespace qconv::server
