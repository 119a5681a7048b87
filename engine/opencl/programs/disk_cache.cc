#include "engine/opencl/programs/disk_cache.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <system_error>
#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/text.h"

namespace qconv::opencl {
namespace {

// Other files in the folder are left alone.
constexpr std::string_view kExtension = ".qconv-cache";
// What a small file takes of a disk.
constexpr int64_t kBlockBytes = 4096;

// A file is this, then its value.
std::string Checksum(std::string_view key, std::string_view value) {
  return Digest(absl::StrCat(Digest(key), value));
}

// Readers see the old file or the whole new one.
absl::Status Replace(const std::filesystem::path& path,
                     std::string_view bytes) {
  std::string temporary =
      path.parent_path() / absl::StrCat("XXXXXX", kExtension);
  const int file = mkostemps(temporary.data(), kExtension.size(), O_CLOEXEC);
  if (file < 0) return absl::ErrnoToStatus(errno, "cannot create a file");
  errno = ENOSPC;  // What a short write means.
  const bool written =
      write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (close(file) == 0 && written &&
      std::rename(temporary.c_str(), path.c_str()) == 0) {
    return absl::OkStatus();
  }
  absl::Status status = absl::ErrnoToStatus(errno, "cannot write a file");
  unlink(temporary.c_str());
  return status;
}

}  // namespace

std::string Digest(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(),
         reinterpret_cast<uint8_t*>(digest.data()));
  return digest;
}

std::optional<std::string> DiskCache::Get(std::string_view key) const {
  if (!enabled()) return std::nullopt;
  const int file =
      open(PathOf(key).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  const absl::Cleanup closer = [file] { close(file); };
  struct stat facts = {};
  // Values are code that will run, so another user's are not trusted.
  if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) ||
      (facts.st_uid != geteuid() && facts.st_uid != 0) ||
      facts.st_size < SHA256_DIGEST_LENGTH || facts.st_size > capacity_bytes_) {
    return std::nullopt;
  }
  std::string bytes(facts.st_size, '\0');
  if (read(file, bytes.data(), bytes.size()) != facts.st_size)
    return std::nullopt;
  std::string value = bytes.substr(SHA256_DIGEST_LENGTH);
  if (!bytes.starts_with(Checksum(key, value))) return std::nullopt;
  futimens(file, nullptr);  // For Trim.
  return value;
}

void DiskCache::Put(std::string_view key, std::string_view value) const {
  if (!enabled()) return;
  std::error_code reported_by_replace;
  std::filesystem::create_directories(folder_, reported_by_replace);
  const absl::Status status =
      Replace(PathOf(key), absl::StrCat(Checksum(key, value), value));
  if (status.ok()) return Trim();
  LOG_FIRST_N(WARNING, 1) << "the cache " << Quoted(folder_.string())
                          << " is not kept: " << status.message();
}

std::filesystem::path DiskCache::PathOf(std::string_view key) const {
  return folder_ /
         absl::StrCat(absl::BytesToHexString(Digest(key)), kExtension);
}

void DiskCache::Trim() const {
  std::vector<std::tuple<std::filesystem::file_time_type, int64_t,
                         std::filesystem::path>>
      files;
  int64_t total = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end;
       entry != end; entry.increment(error)) {
    if (entry->path().extension() != kExtension) continue;
    const auto size = static_cast<int64_t>(entry->file_size(error));
    if (error) continue;  // Another server has removed it.
    files.emplace_back(entry->last_write_time(error),
                       RoundUp(size, kBlockBytes), entry->path());
    total += RoundUp(size, kBlockBytes);
  }
  std::ranges::sort(files);
  for (const auto& [time, size, path] : files) {
    if (total <= capacity_bytes_) break;
    std::filesystem::remove(path, error);
    total -= size;
  }
}

}  // namespace qconv::opencl
