#include "client/cli/files.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <iterator>

#include "base/read_file.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::cli {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class FilesTest : public testing::Test {
 protected:
  FilesTest() { fs::create_directory(folder_); }
  ~FilesTest() override { fs::remove_all(folder_); }

  const fs::path folder_ = fs::path(testing::TempDir()) / "files_test";
  const std::string path_ = folder_ / "file";
};

TEST_F(FilesTest, FailedWriteLeavesTheOldFileAndNoOther) {
  ASSERT_EQ(WriteFile(path_, {"o", "ld"}), absl::OkStatus());
  // A file size limit stands in for a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  rlimit original{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &original), 0);
  const rlimit small = {.rlim_cur = 10, .rlim_max = original.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const absl::Status status = WriteFile(path_, {std::string(100, 'x')});
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &original), 0);

  EXPECT_THAT(status.message(), HasSubstr(path_ + ": cannot write"));
  EXPECT_EQ(ReadFile(path_).value(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

TEST_F(FilesTest, KeepsLinksAndPermissions) {
  ASSERT_EQ(WriteFile(path_, {"old"}), absl::OkStatus());
  fs::permissions(path_, fs::perms::owner_all);
  fs::create_symlink(path_, folder_ / "link");
  ASSERT_EQ(WriteFile(folder_ / "link", {"new"}), absl::OkStatus());
  EXPECT_EQ(ReadFile(path_).value(), "new");
  EXPECT_EQ(fs::status(path_).permissions(), fs::perms::owner_all);
}

TEST_F(FilesTest, ReadErrorsNameTheCause) {
  EXPECT_THAT(ReadFile(path_).status().message(), HasSubstr("No such file"));
  EXPECT_THAT(ReadFile(folder_).status().message(), HasSubstr("directory"));
  ASSERT_EQ(WriteFile(path_, {}), absl::OkStatus());
  fs::resize_file(path_, uintmax_t{3} << 30);  // Sparse.
  EXPECT_THAT(ReadFile(path_).status().message(), HasSubstr("2 GiB"));
}

}  // namespace
}  // namespace qconv::cli
