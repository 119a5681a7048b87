#include "base/read_file.h"

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace qconv {

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  constexpr size_t kMaxBytes = std::numeric_limits<int32_t>::max();
  const auto refuse = [&path](std::string_view reason) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", reason));
  };
  constexpr std::string_view kTooLarge =
      "2 GiB or more, which no request can hold";

  std::FILE* const file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) return refuse(std::generic_category().message(errno));
  const absl::Cleanup close = [file] { std::fclose(file); };

  std::string bytes;
  std::error_code has_no_size;
  if (const uintmax_t size = std::filesystem::file_size(path, has_no_size);
      !has_no_size) {
    if (size > kMaxBytes) return refuse(kTooLarge);
    bytes.reserve(size);
  }
  char buffer[1 << 16];
  while (const size_t count = std::fread(buffer, 1, sizeof(buffer), file)) {
    if (bytes.size() + count > kMaxBytes) return refuse(kTooLarge);
    bytes.append(buffer, count);
  }
  if (std::ferror(file) != 0)
    return refuse(std::generic_category().message(errno));
  return bytes;
}

}  // namespace qconv
