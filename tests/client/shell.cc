#include "tests/client/shell.h"

#include <sys/wait.h>

#include <cstdlib>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/read_file.h"
#include "client/cli/files.h"
#include "gtest/gtest.h"

namespace qconv {
namespace {

namespace fs = std::filesystem;

std::string ShellQuoted(const std::string& text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

}  // namespace

Shell::Shell() {
  std::string pattern = testing::TempDir() + "/shell-XXXXXX";
  PCHECK(mkdtemp(pattern.data()) != nullptr);
  folder_ = fs::canonical(pattern);
}

Shell::~Shell() { fs::remove_all(folder_); }

ShellResult Shell::Run(const std::string& command) const {
  const std::string line = absl::StrCat("cd ", ShellQuoted(folder_), " && { ",
                                        command, "\n} >.out 2>.err");
  // NOLINTNEXTLINE(bugprone-command-processor): a shell is the point.
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Read(".out"),
          Read(".err")};
}

void Shell::Write(const std::string& name, const std::string& content) const {
  fs::create_directories(Path(name).parent_path());
  CHECK_OK(cli::WriteFile(Path(name), {content}));
}

std::string Shell::Read(const std::string& name) const {
  absl::StatusOr<std::string> content = ReadFile(Path(name));
  EXPECT_EQ(content.status(), absl::OkStatus());
  return content.value_or("");
}

std::string DataFile(const std::string& path) {
  return ShellQuoted(fs::absolute(path));
}

}  // namespace qconv
