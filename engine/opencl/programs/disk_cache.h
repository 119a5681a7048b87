// A folder of values by key, which any number of servers may share. Whatever is
// wrong with it or with a file is only a miss.

#ifndef QCONV_ENGINE_OPENCL_PROGRAMS_DISK_CACHE_H_
#define QCONV_ENGINE_OPENCL_PROGRAMS_DISK_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace qconv::opencl {

// The 32 bytes of a SHA-256.
std::string Digest(std::string_view bytes);

// Thread-safe. The least recently used files leave to keep it within its size.
class DiskCache {
 public:
  // An empty `folder` keeps nothing.
  DiskCache(std::filesystem::path folder, int64_t capacity_bytes)
      : folder_(std::move(folder)), capacity_bytes_(capacity_bytes) {}

  bool enabled() const { return !folder_.empty(); }

  std::optional<std::string> Get(std::string_view key) const;
  void Put(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path PathOf(std::string_view key) const;
  void Trim() const;

  const std::filesystem::path folder_;
  const int64_t capacity_bytes_;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_PROGRAMS_DISK_CACHE_H_
