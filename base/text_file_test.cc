#include "base/text_file.h"

#include <fstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::StatusOr<std::vector<std::string>> LinesOf(const std::string& bytes) {
  const std::string path = testing::TempDir() + "/lines";
  std::ofstream(path) << bytes;
  return ReadLines(path);
}

TEST(TextFileTest, TakesWhatWindowsSaves) {
  EXPECT_THAT(LinesOf("\xEF\xBB\xBFone\r\n\r\nthree\r\n\r\n").value(),
              ElementsAre("one", "", "three"));
}

TEST(TextFileTest, NamesOtherEncodings) {
  EXPECT_THAT(LinesOf("\xFF\xFEo").status().message(), HasSubstr("is UTF-16"));
  EXPECT_THAT(LinesOf("caf\xE9").status().message(), HasSubstr("not UTF-8"));
}

}  // namespace
}  // namespace qconv
