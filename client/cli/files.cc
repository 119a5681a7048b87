#include "client/cli/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <set>
#include <system_error>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"

namespace qconv::cli {
namespace {

namespace fs = std::filesystem;

std::error_code LastError() { return {errno, std::generic_category()}; }

std::error_code WritePieces(const fs::path& path, const char* mode,
                            std::initializer_list<std::string_view> pieces) {
  std::FILE* const file = std::fopen(path.c_str(), mode);
  if (file == nullptr) return LastError();
  std::error_code error;
  for (const std::string_view piece : pieces) {
    if (!error &&
        std::fwrite(piece.data(), 1, piece.size(), file) != piece.size()) {
      error = LastError();
    }
  }
  if (std::fclose(file) != 0 && !error) error = LastError();
  return error;
}

std::error_code Replace(const fs::path& path, const fs::file_status& existing,
                        std::initializer_list<std::string_view> pieces) {
  std::error_code error;
  // A symbolic link keeps pointing where it did.
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) return error;
  // A rename would get past the file's own write protection.
  if (fs::exists(existing) && access(target.c_str(), W_OK) != 0)
    return LastError();
  const fs::path temporary = target.parent_path() / TemporaryName();
  error = WritePieces(temporary, "wbx", pieces);
  if (!error && fs::exists(existing)) {
    fs::permissions(temporary, existing.permissions(), error);
  }
  if (!error) fs::rename(temporary, target, error);
  if (error) unlink(temporary.c_str());
  return error;
}

}  // namespace

std::string TemporaryName() {
  return absl::StrCat(".qconv-",
                      absl::Hex(absl::Uniform<uint64_t>(absl::BitGen())));
}

absl::Status About(std::string_view subject, const absl::Status& status) {
  return {status.code(), absl::StrCat(subject, ": ", status.message())};
}

absl::Status CheckOutputs(std::span<const std::string> outputs,
                          std::span<const std::string> kept) {
  // What Replace would replace. Pipes and devices lose nothing.
  const auto target_of = [](const std::string& path) {
    std::error_code error;
    if (path.empty() || fs::is_other(path, error)) return fs::path();
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  std::set<fs::path> taken;
  for (const std::string& path : kept) taken.insert(target_of(path));
  for (const std::string& path : outputs) {
    const fs::path target = target_of(path);
    if (target.empty() || taken.insert(target).second) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        path, ": this output would overwrite another of the command's files"));
  }
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path,
                       std::initializer_list<std::string_view> pieces) {
  std::error_code ignored;
  const fs::file_status existing = fs::status(path, ignored);
  const std::error_code error =
      fs::exists(existing) && !fs::is_regular_file(existing)
          ? WritePieces(path, "wb", pieces)
          : Replace(path, existing, pieces);
  if (!error) return absl::OkStatus();
  return absl::UnknownError(
      absl::StrCat(path, ": cannot write: ", error.message()));
}

}  // namespace qconv::cli
