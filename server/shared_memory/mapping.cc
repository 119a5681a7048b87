#include "server/shared_memory/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "engine/tensor/errors.h"
#include "server/shared_memory/folder.h"

namespace qconv::server {
namespace {

// Never NOT_FOUND, which tells a client to send its model again.
absl::Status Unusable(std::string_view field, std::string_view path,
                      std::string_view cause) {
  return absl::FailedPreconditionError(
      absl::StrCat(field, " names ", Quoted(path),
                   ", which the server cannot use: ", cause));
}

std::string LastError() { return std::generic_category().message(errno); }

SharedObject Describe(std::string path, const struct stat& facts) {
  return {std::move(path), facts.st_uid, facts.st_ino, facts.st_size};
}

}  // namespace

absl::StatusOr<SharedObject> SharedObject::Find(std::string_view key,
                                                uid_t user,
                                                std::string_view field) {
  const std::string_view name = absl::StripPrefix(key, "/");
  if (name.empty() || name.size() > NAME_MAX || name == "." || name == ".." ||
      name.find_first_of(std::string_view("/\0", 2)) != name.npos) {
    return WrongField(field, Quoted(key),
                      "the name of a POSIX shared memory object, such as "
                      "\"/images\", and no path");
  }
  std::string path = absl::StrCat(kSharedMemoryFolder, name);
  struct stat facts = {};
  if (lstat(path.c_str(), &facts) != 0) {
    return Unusable(field, path, LastError());
  }
  if (!S_ISREG(facts.st_mode) || facts.st_uid != user) {
    return absl::PermissionDeniedError(absl::StrCat(
        field, " is ", Quoted(key),
        "; expected a shared memory object that belongs to the caller, user ",
        user, ", and no link"));
  }
  if (facts.st_size == 0) return Unusable(field, path, "it is empty");
  return Describe(std::move(path), facts);
}

absl::StatusOr<std::unique_ptr<Mapping>> Mapping::Open(SharedObject object,
                                                       std::string_view field) {
  const std::string& path = object.path;
  const int descriptor = open(
      path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (descriptor < 0) return Unusable(field, path, LastError());
  absl::Cleanup closer = [descriptor] { close(descriptor); };
  // The name may have passed to another file since it was checked.
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode) ||
      Describe(path, facts) != object) {
    return Unusable(field, path, "it changed while it was being opened");
  }
  void* const data = mmap(nullptr, object.size_bytes, PROT_READ | PROT_WRITE,
                          MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) return Unusable(field, path, LastError());
  std::move(closer).Cancel();
  const std::span bytes(static_cast<uint8_t*>(data), object.size_bytes);
  return std::unique_ptr<Mapping>(
      new Mapping(std::move(object), descriptor, bytes));
}

Mapping::Mapping(SharedObject object, int descriptor, std::span<uint8_t> bytes)
    : object_(std::move(object)),
      descriptor_(descriptor),
      bytes_(bytes),
      guard_(std::in_place, bytes) {}

Mapping::~Mapping() {
  guard_.reset();  // Before the addresses can be reused.
  munmap(bytes_.data(), bytes_.size());
  close(descriptor_);
}

int64_t Mapping::IntactBytes() const {
  // An object that ends within a page raises no fault there.
  struct stat facts = {};
  if (fstat(descriptor_, &facts) != 0) return 0;
  return std::min<int64_t>(facts.st_size, guard_->intact_bytes());
}

bool Mapping::Removed() const {
  struct stat facts = {};
  return fstat(descriptor_, &facts) != 0 || facts.st_nlink == 0;
}

}  // namespace qconv::server
