// Where Linux keeps this process's limits.

#ifndef QCONV_BASE_CGROUP_H_
#define QCONV_BASE_CGROUP_H_

#include <filesystem>
#include <vector>

namespace qconv {

// The folders of the process's cgroups, of version 1 or 2, and of their
// ancestors. /proc and /sys are looked for under `root`.
std::vector<std::filesystem::path> CgroupFolders(
    const std::filesystem::path& root);

}  // namespace qconv

#endif  // QCONV_BASE_CGROUP_H_
