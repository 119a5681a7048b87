#include "base/printable.h"

#include "gtest/gtest.h"

namespace qconv {
namespace {

TEST(PrintableTest, KeepsLettersOfAnyScriptAndEarlierEscapes) {
  constexpr char kText[] = "\"größe\" 模型 \U0001F600 \\x1b";
  EXPECT_EQ(Printable(kText), kText);
}

TEST(PrintableTest, EscapesWhatATerminalWouldObeyOrHide) {
  EXPECT_EQ(Printable("\x1b[2J\r\n\x7f"), R"(\x1b[2J\r\n\x7f)");
  EXPECT_EQ(Printable("\u009b[2J"), R"(\xc2\x9b[2J)");
  // NOLINTNEXTLINE(misc-misleading-bidirectional): the very subject.
  EXPECT_EQ(Printable("\u202e \u2066"), R"(\xe2\x80\xae \xe2\x81\xa6)");
}

TEST(PrintableTest, EscapesBytesThatAreNotUtf8) {
  EXPECT_EQ(Printable("\x9b \xc0\x9b \xff \xe2\x80"),
            R"(\x9b \xc0\x9b \xff \xe2\x80)");
}

TEST(PrintableTest, JsonKeepsItsValueAndItsLines) {
  EXPECT_EQ(PrintableJson("[\n\"é\u061c\U000E0041\"]"),
            "[\n\"é\\u061c\\udb40\\udc41\"]");
}

}  // namespace
}  // namespace qconv
