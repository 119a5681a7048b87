#include "server/repository/importer.h"

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "openssl/evp.h"
#include "openssl/sha.h"
#include "server/repository/child_process.h"

namespace qconv::server {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::minutes kTimeout{10};

// In pieces, as the file may be large.
absl::StatusOr<std::string> DigestOf(const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(
      EVP_MD_CTX_new(), EVP_MD_CTX_free);
  CHECK(EVP_DigestInit(hash.get(), EVP_sha256()));
  std::ifstream file(path, std::ios::binary);
  std::string piece(1 << 20, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    CHECK(EVP_DigestUpdate(hash.get(), piece.data(), file.gcount()));
  }
  if (!file.eof()) return absl::ErrnoToStatus(errno, path.string());
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  CHECK(EVP_DigestFinal(
      hash.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr));
  return digest;
}

// What decides the result of importing `sources`, which are relative to
// `folder` and start with the model.
absl::StatusOr<std::string> KeyOf(const fs::path& program,
                                  const fs::path& folder,
                                  const std::vector<fs::path>& sources) {
  // Installing the importer again writes its program anew.
  std::error_code is_found_on_running;
  std::string key =
      absl::StrCat("import ", kVersion, " ",
                   fs::last_write_time(program, is_found_on_running)
                       .time_since_epoch()
                       .count());
  for (const fs::path& source : sources) {
    QCONV_ASSIGN_OR_RETURN(const std::string digest, DigestOf(folder / source));
    // The model refers to the others by their names.
    const fs::path name =
        source == sources.front() ? source.extension() : source;
    absl::StrAppend(&key, " ", name.string(), " ", digest);
  }
  return key;
}

absl::Status Copy(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::create_directories(to.parent_path(), error);
  if (!error) fs::copy_file(from, to, error);
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(),
                             absl::StrCat("cannot copy it to ", to.string()));
}

}  // namespace

absl::StatusOr<std::string> Importer::Import(
    const VersionFiles& files, const std::atomic<bool>& stop) const {
  const std::optional<fs::path> program = FindProgram(program_);
  if (!program.has_value()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "it needs ", Quoted(program_),
        ", which is not installed. Run `pip install ./client/python` in "
        "qconv's source or in share/qconv of its tarball, and put qconv-import "
        "on PATH or name it with --importer"));
  }
  const fs::path folder = files.model.parent_path();
  std::vector<fs::path> sources = {files.model.filename()};
  for (const fs::path& path : files.data) {
    sources.push_back(path.lexically_relative(folder));
  }
  QCONV_ASSIGN_OR_RETURN(std::string key, KeyOf(*program, folder, sources));
  if (std::optional<std::string> kept = cache_.Get(key))
    return *std::move(kept);

  // The importer reads copies. So it sees exactly what the key covers, even if
  // the files change meanwhile.
  std::error_code error;
  std::string work = fs::temp_directory_path(error) / "qconv-import-XXXXXX";
  if (error || mkdtemp(work.data()) == nullptr) {
    return absl::ErrnoToStatus(error ? error.value() : errno,
                               "cannot make a folder in TMPDIR");
  }
  const absl::Cleanup remove = [&] { fs::remove_all(work, error); };
  const fs::path copies = fs::absolute(work, error) / "source" / "";
  for (const fs::path& source : sources) {
    QCONV_RETURN_IF_ERROR(Copy(folder / source, copies / source));
  }
  QCONV_ASSIGN_OR_RETURN(key, KeyOf(*program, copies, sources));
  const std::string output = absl::StrCat(work, "/model.qconv");
  const absl::Status ran = RunProgram(
      {*program, copies / sources.front(), absl::StrCat("--output=", output)},
      kTimeout, stop);
  if (!ran.ok()) {
    return absl::Status(
        ran.code(), absl::StrReplaceAll(ran.message(),
                                        {{copies.string(), ""}, {"\n", " "}}));
  }
  QCONV_ASSIGN_OR_RETURN(std::string bytes, ReadFile(output));
  cache_.Put(key, bytes);
  return bytes;
}

}  // namespace qconv::server
