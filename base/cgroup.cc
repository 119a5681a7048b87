#include "base/cgroup.h"

#include <fstream>
#include <string>
#include <string_view>

#include "absl/strings/str_split.h"

namespace qconv {

std::vector<std::filesystem::path> CgroupFolders(
    const std::filesystem::path& root) {
  std::vector<std::filesystem::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // id:controllers:path, where version 2 names no controllers.
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    // A container may see its own group at the top, under another path.
    std::filesystem::path folder = root / "sys/fs/cgroup" / fields[1];
    for (const std::string_view name : absl::StrSplit(fields[2], '/'))
      folders.push_back(folder /= name);
  }
  return folders;
}

}  // namespace qconv
