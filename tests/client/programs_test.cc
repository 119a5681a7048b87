// The README's example and the demo.

#include <string>

#include "base/read_file.h"
#include "client/pictures/picture.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/client/with_server.h"

namespace qconv {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using ReadmeTest = WithServer;

TEST_F(ReadmeTest, ExamplePrintsWhatItsCommentSays) {
  const ShellResult result = shell_.Run(
      DataFile("tests/client/readme_example") + " " + server_->address());
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_EQ(result.out, "12 16 24 28 ");
  EXPECT_THAT(ReadFile("README.md").value(), HasSubstr("// 12 16 24 28"));
}

TEST(DemoTest, FiltersAPictureAndChecksResNet) {
  const Shell shell;
  // Wide enough to be halved, and of one color.
  pictures::Picture picture(40, 1000);
  for (size_t i = 0; i < picture.pixels.size(); ++i)
    picture.pixels[i] = 50 * (1 + i % 3);
  ASSERT_EQ(pictures::WritePng(shell.Path("in.png"), picture),
            absl::OkStatus());

  const ShellResult result =
      shell.Run(DataFile("client/demo/demo") + " in.png");
  ASSERT_EQ(result.exit_code, 0) << result.err;
  EXPECT_THAT(result.out, ContainsRegex("All 53 convolutions: .* GOP/s"));
  EXPECT_THAT(result.out, HasSubstr("Every output equals the reference"));

  const pictures::Picture montage =
      pictures::ReadPicture(shell.Path("qconv-demo.png")).value();
  ASSERT_EQ(montage.height, 2 * 20 + 4);
  ASSERT_EQ(montage.width, 3 * 500 + 8);
  const auto center = [&montage](int tile) {
    const uint8_t* const pixel =
        montage.at(tile / 3 * 24 + 10, tile % 3 * 504 + 250);
    return std::vector<int>(pixel, pixel + 3);
  };
  for (const int unchanged : {0, 1, 2})
    EXPECT_THAT(center(unchanged), ElementsAre(50, 100, 150));
  EXPECT_THAT(center(3), ElementsAre(0, 0, 0));
  for (const int grey : {4, 5})
    EXPECT_THAT(center(grey), ElementsAre(128, 128, 128));
}

TEST(DemoTest, NamesAPictureThatItCannotRead) {
  const ShellResult result =
      Shell().Run(DataFile("client/demo/demo") + " absent.jpg");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.err, HasSubstr("absent.jpg: No such file"));
}

}  // namespace
}  // namespace qconv
