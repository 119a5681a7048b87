#include "client/demo/picture.h"

#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "client/cli/files.h"

namespace qconv::demo {
namespace {

absl::StatusOr<Picture> Allocate(int64_t height, int64_t width) {
  // Three bytes of each fit in one request.
  constexpr int64_t kMaxPixels = 80'000'000;
  if (height <= 0 || width <= 0 ||
      SaturatingProduct({height, width}) > kMaxPixels) {
    return absl::InvalidArgumentError(absl::StrCat(
        "got ", width, "x", height, " pixels, expected 1 to ", kMaxPixels));
  }
  return Picture(height, width);
}

absl::StatusOr<Picture> DecodePng(std::string_view file) {
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  const absl::Cleanup free = [&png] { png_image_free(&png); };
  const auto failure = [&png] {
    return absl::InvalidArgumentError(absl::StrCat("bad PNG: ", png.message));
  };
  if (png_image_begin_read_from_memory(&png, file.data(), file.size()) == 0)
    return failure();
  png.format = PNG_FORMAT_RGB;
  // Otherwise 16-bit samples are taken for linear light, and come out pale.
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  QCONV_ASSIGN_OR_RETURN(Picture picture, Allocate(png.height, png.width));
  const png_color white = {255, 255, 255};
  if (png_image_finish_read(&png, &white, picture.pixels.data(), 0, nullptr) ==
      0)
    return failure();
  return picture;
}

absl::StatusOr<Picture> DecodeJpeg(std::string_view file) {
  tjhandle jpeg = tj3Init(TJINIT_DECOMPRESS);
  const absl::Cleanup destroy = [jpeg] { tj3Destroy(jpeg); };
  const auto failure = [jpeg] {
    return absl::InvalidArgumentError(
        absl::StrCat("bad JPEG: ", tj3GetErrorStr(jpeg)));
  };
  const auto* const bytes = reinterpret_cast<const uint8_t*>(file.data());
  if (tj3DecompressHeader(jpeg, bytes, file.size()) != 0) return failure();
  QCONV_ASSIGN_OR_RETURN(Picture picture,
                         Allocate(tj3Get(jpeg, TJPARAM_JPEGHEIGHT),
                                  tj3Get(jpeg, TJPARAM_JPEGWIDTH)));
  if (tj3Decompress8(jpeg, bytes, file.size(), picture.pixels.data(), 0,
                     TJPF_RGB) != 0)
    return failure();
  return picture;
}

absl::StatusOr<Picture> Decode(std::string_view file) {
  if (file.starts_with("\x89PNG")) return DecodePng(file);
  if (file.starts_with("\xFF\xD8")) return DecodeJpeg(file);
  return absl::InvalidArgumentError("not a PNG or a JPEG");
}

// How long `z` takes to escape, from 0 to 1, without steps.
double EscapeTime(std::complex<double> z) {
  constexpr std::complex<double> kSeed(-0.7269, 0.1889);
  constexpr int kSteps = 600;
  for (int step = 0; step < kSteps; ++step) {
    z = z * z + kSeed;
    if (std::norm(z) > 256) {
      const double smooth = step + 4 - std::log2(std::log2(std::norm(z)));
      return std::clamp(smooth / kSteps, 0.0, 1.0);
    }
  }
  return 1;
}

}  // namespace

absl::StatusOr<Picture> ReadPicture(const std::string& path) {
  QCONV_ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  absl::StatusOr<Picture> picture = Decode(file);
  if (!picture.ok()) return cli::About(path, picture.status());
  return picture;
}

absl::Status WritePng(const std::string& path, const Picture& picture) {
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.width = picture.width;
  png.height = picture.height;
  png.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&png, file.data(), &size, 0,
                                picture.pixels.data(), 0, nullptr) == 0) {
    return absl::InternalError(absl::StrCat(path, ": ", png.message));
  }
  file.resize(size);
  return cli::WriteFile(path, {file});
}

Picture Montage(const std::vector<Picture>& tiles, int64_t columns) {
  constexpr int64_t kGap = 4;
  const int64_t cell_height = tiles.front().height + kGap;
  const int64_t cell_width = tiles.front().width + kGap;
  Picture montage(CeilDiv(std::ssize(tiles), columns) * cell_height - kGap,
                  columns * cell_width - kGap);
  for (int64_t i = 0; i < std::ssize(tiles); ++i) {
    for (int64_t y = 0; y < tiles[i].height; ++y) {
      std::copy_n(
          tiles[i].at(y, 0), tiles[i].width * Picture::kChannels,
          montage.at(i / columns * cell_height + y, i % columns * cell_width));
    }
  }
  return montage;
}

Picture DrawFractal() {
  constexpr int kHeight = 360;
  constexpr int kWidth = 540;
  constexpr double kPixelSize = 1.2 / kWidth;
  Picture picture(kHeight, kWidth);
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x) {
      const double time = EscapeTime(
          {(x - kWidth / 2.0) * kPixelSize, (y - kHeight / 2.0) * kPixelSize});
      for (int channel = 0; channel < Picture::kChannels; ++channel) {
        const double wave = std::cos(9 * std::sqrt(time) + 0.7 * channel + 2.2);
        picture.at(y, x)[channel] = static_cast<uint8_t>(127.5 * (1 + wave));
      }
    }
  }
  return picture;
}

}  // namespace qconv::demo
