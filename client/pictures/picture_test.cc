#include "client/pictures/picture.h"

#include <turbojpeg.h>

#include <numeric>
#include <string>

#include "base/read_file.h"
#include "client/cli/files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::pictures {
namespace {

using ::testing::HasSubstr;

std::string Path() { return testing::TempDir() + "/picture"; }

absl::StatusOr<Picture> Read(const std::string& file) {
  EXPECT_EQ(cli::WriteFile(Path(), {file}), absl::OkStatus());
  return ReadPicture(Path());
}

TEST(PictureTest, PngRoundTrips) {
  Picture shades(30, 50);
  std::iota(shades.pixels.begin(), shades.pixels.end(), 0);
  ASSERT_EQ(WritePng(Path(), shades), absl::OkStatus());
  const std::string file = ReadFile(Path()).value();
  const Picture read = Read(file).value();
  EXPECT_EQ(read.width, shades.width);
  EXPECT_TRUE(read.pixels == shades.pixels);
  EXPECT_THAT(Read(file.substr(0, file.size() / 2)).status().message(),
              HasSubstr("bad PNG: it is cut off"));
}

TEST(PictureTest, ReadsAGreyJpegAsRgb) {
  const std::vector<uint8_t> grey(size_t{16} * 24, 100);
  tjhandle jpeg = tj3Init(TJINIT_COMPRESS);
  tj3Set(jpeg, TJPARAM_QUALITY, 100);
  tj3Set(jpeg, TJPARAM_SUBSAMP, TJSAMP_GRAY);
  uint8_t* bytes = nullptr;
  size_t size = 0;
  ASSERT_EQ(
      tj3Compress8(jpeg, grey.data(), 24, 0, 16, TJPF_GRAY, &bytes, &size), 0);
  const std::string file(bytes, bytes + size);
  tj3Free(bytes);
  tj3Destroy(jpeg);

  const Picture read = Read(file).value();
  EXPECT_EQ(read.width, 24);
  EXPECT_EQ(read.pixels, std::vector<uint8_t>(3 * grey.size(), 100));
  const std::string padded = std::string(file).insert(size - 2, 40, '\0');
  EXPECT_EQ(Read(padded).value().pixels, read.pixels);
  EXPECT_THAT(Read(file.substr(0, size - 4)).status().message(),
              HasSubstr("bad JPEG: Premature end"));
}

TEST(PictureTest, ReadsABmpOnlyWithinItsFile) {
  // One pixel, at byte 34.
  std::string file(
      "BM________\x22\0\0\0____\1\0\0\0\1\0\0\0__\x18\0\0\0\0\0bgr_", 38);
  EXPECT_THAT(Read(file).value().pixels, testing::ElementsAre('r', 'g', 'b'));
  file.pop_back();
  EXPECT_THAT(Read(file).status().message(), HasSubstr("cut off"));
}

TEST(PictureTest, RefusesOtherFormats) {
  EXPECT_THAT(Read("GIF89a").status().message(),
              HasSubstr("not a PNG, a JPEG or a BMP"));
}

}  // namespace
}  // namespace qconv::pictures
