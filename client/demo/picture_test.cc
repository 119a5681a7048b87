#include "client/demo/picture.h"

#include <turbojpeg.h>

#include <string>

#include "base/read_file.h"
#include "client/cli/files.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::demo {
namespace {

using ::testing::HasSubstr;

std::string Path() { return testing::TempDir() + "/picture"; }

absl::StatusOr<Picture> Read(const std::string& file) {
  EXPECT_EQ(cli::WriteFile(Path(), {file}), absl::OkStatus());
  return ReadPicture(Path());
}

TEST(PictureTest, PngRoundTrips) {
  const Picture fractal = DrawFractal();
  ASSERT_EQ(WritePng(Path(), fractal), absl::OkStatus());
  const std::string file = ReadFile(Path()).value();
  const Picture read = Read(file).value();
  EXPECT_EQ(read.width, fractal.width);
  EXPECT_TRUE(read.pixels == fractal.pixels);
  EXPECT_THAT(Read(file.substr(0, file.size() / 2)).status().message(),
              HasSubstr("bad PNG"));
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
  EXPECT_THAT(Read(file.substr(0, size - 4)).status().message(),
              HasSubstr("bad JPEG"));
}

TEST(PictureTest, RefusesOtherFormats) {
  EXPECT_THAT(Read("GIF89a").status().message(),
              HasSubstr("not a PNG or a JPEG"));
}

}  // namespace
}  // namespace qconv::demo
