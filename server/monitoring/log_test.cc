#include "server/monitoring/log.h"

#include <chrono>
#include <cstdlib>
#include <optional>
#include <string>

#include "absl/log/log.h"
#include "gtest/gtest.h"
#include "server/monitoring/log_throttle.h"

namespace qconv::server {
namespace {

// The log can be set up only once, so each test has a process of its own.
[[noreturn]] void LogAndExit(LogFormat format, bool with_fields) {
  InitializeLog(format, /*verbose=*/false);
  LOG(INFO) << "unseen";
  const std::string text = "a\"\n\x1b\xff";
  if (with_fields) {
    const LogField fields[] = {{"text", text}, {"number", 1.5}};
    LogWithFields(absl::LogSeverity::kWarning, "event", fields);
  } else {
    LOG(ERROR) << text;
  }
  FlushLog();
  std::_Exit(0);
}

TEST(LogDeathTest, TextFieldsStayOnOneLine) {
  EXPECT_EXIT(LogAndExit(LogFormat::kText, true), testing::ExitedWithCode(0),
              R"(^W[ -~]* event text="a\\"\\n\\x1b\\xff" number=1\.5)"
              "\n$");
}

TEST(LogDeathTest, JsonFieldsAreMembersOfOnePrintableLine) {
  for (const std::string member :
       {R"("text":"a\\"\\n\\u001b)", R"("number":1\.5)",
        R"("severity":"WARNING")", R"("time":"[-0-9]+T[:.0-9]+Z")"}) {
    EXPECT_EXIT(LogAndExit(LogFormat::kJson, true), testing::ExitedWithCode(0),
                "^\\{[ -~]*" + member + "[ -~]*\\}\n$");
  }
}

TEST(LogDeathTest, JsonCoversPlainLines) {
  EXPECT_EXIT(LogAndExit(LogFormat::kJson, false), testing::ExitedWithCode(0),
              R"(^\{[ -~]*"message":"a\\"\\n\\u001b[ -~]*\})"
              "\n$");
}

TEST(LogThrottleTest, CountsWhatItHoldsBack) {
  LogThrottle throttle;
  const Time start;
  for (int i = 0; i < LogThrottle::kLinesPerSecond; ++i) {
    EXPECT_EQ(throttle.Admit(start), 0);
  }
  EXPECT_EQ(throttle.Admit(start), std::nullopt);
  EXPECT_EQ(throttle.Admit(start + std::chrono::milliseconds(999)),
            std::nullopt);
  EXPECT_EQ(throttle.Admit(start + std::chrono::seconds(1)), 2);
  EXPECT_EQ(throttle.Admit(start + std::chrono::seconds(1)), 0);
}

}  // namespace
}  // namespace qconv::server
