#include "server/memory/process_memory.h"

#include <filesystem>
#include <fstream>
#include <string>

#include "gtest/gtest.h"

namespace qconv::server {
namespace {

TEST(UsableMemoryTest, FollowsTheTightestCgroupOfEitherVersion) {
  const std::filesystem::path root = ::testing::TempDir() + "/root";
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  write("proc/self/cgroup", "0::/pod/server\n");
  write("sys/fs/cgroup/pod/server/memory.max", "max\n");
  EXPECT_GT(UsableMemoryBytes(root), 300'000'000);
  write("sys/fs/cgroup/pod/memory.max", "300000000\n");
  EXPECT_EQ(UsableMemoryBytes(root), 300'000'000);
  write("proc/self/cgroup", "5:memory:/docker/a\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "200000000\n");
  EXPECT_EQ(UsableMemoryBytes(root), 200'000'000);
}

}  // namespace
}  // namespace qconv::server
