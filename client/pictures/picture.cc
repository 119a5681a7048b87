#include "client/pictures/picture.h"

#include <turbojpeg.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "client/cli/files.h"
#include "client/pictures/file_numbers.h"
#include "client/pictures/orientation.h"
#include "client/pictures/png_file.h"

namespace qconv::pictures {
namespace {

constexpr std::string_view kPngStart = "\x89PNG";
constexpr std::string_view kJpegStart = "\xFF\xD8";
constexpr std::string_view kBmpStart = "BM";

// Three bytes of each fit in one request.
constexpr int kMaxPixels = 80'000'000;

absl::StatusOr<Picture> DecodeJpeg(std::string_view file) {
  tjhandle jpeg = tj3Init(TJINIT_DECOMPRESS);
  const absl::Cleanup destroy = [jpeg] { tj3Destroy(jpeg); };
  const auto failure = [jpeg] {
    return absl::InvalidArgumentError(
        absl::StrCat("bad JPEG: ", tj3GetErrorStr(jpeg)));
  };
  const auto* const bytes = reinterpret_cast<const uint8_t*>(file.data());
  if (tj3DecompressHeader(jpeg, bytes, file.size()) != 0) return failure();
  const int colours = tj3Get(jpeg, TJPARAM_COLORSPACE);
  // What inks look like depends on the press that they were meant for.
  if (colours == TJCS_CMYK || colours == TJCS_YCCK) {
    return absl::InvalidArgumentError(
        "bad JPEG: its colours are CMYK; save it in RGB");
  }
  QCONV_ASSIGN_OR_RETURN(Picture picture,
                         Picture::Create(tj3Get(jpeg, TJPARAM_JPEGHEIGHT),
                                         tj3Get(jpeg, TJPARAM_JPEGWIDTH)));
  if (tj3Decompress8(jpeg, bytes, file.size(), picture.pixels.data(), 0,
                     TJPF_RGB) != 0) {
    // The library forgets an error once it has been asked for it.
    absl::Status status = failure();
    // Webcams pad a whole picture so. Any other warning means lost pixels.
    if (!status.message().ends_with("extraneous bytes before marker 0xd9"))
      return status;
  }
  return Upright(std::move(picture), OrientationOfJpeg(file));
}

// Only the uncompressed form, which is rows of pixels behind a header.
absl::StatusOr<Picture> DecodeBmp(std::string_view file) {
  const auto field = [file](size_t offset, size_t size) -> int64_t {
    return static_cast<int32_t>(
        NumberAt(file, offset, size, /*big_endian=*/false));
  };
  const int64_t start = field(10, 4);
  // It is negative if the top row comes first.
  const int64_t height = field(22, 4);
  const int64_t bits = field(28, 2);
  const int64_t compression = field(30, 4);
  // A file with alpha states the usual order of the colours as masks.
  const bool has_plain_masks = compression == 3 && bits == 32 &&
                               field(54, 4) == 0xFF0000 &&
                               field(58, 4) == 0xFF00 && field(62, 4) == 0xFF;
  if ((bits != 24 && bits != 32) || (compression != 0 && !has_plain_masks)) {
    return absl::InvalidArgumentError(
        "bad BMP: expected plain pixels of 24 or 32 bits; save it as a PNG");
  }
  QCONV_ASSIGN_OR_RETURN(Picture picture,
                         Picture::Create(std::abs(height), field(18, 4)));
  const int64_t row_bytes = RoundUp(picture.width * bits / 8, 4);
  if (start < 0 || start + picture.height * row_bytes > std::ssize(file)) {
    return absl::InvalidArgumentError("bad BMP: it is cut off");
  }
  for (int64_t y = 0; y < picture.height; ++y) {
    const int64_t row = height < 0 ? y : height - 1 - y;
    for (int64_t x = 0; x < picture.width; ++x) {
      const char* const blue = &file[start + row * row_bytes + x * bits / 8];
      std::reverse_copy(blue, blue + Picture::kChannels, picture.at(y, x));
    }
  }
  return picture;
}

}  // namespace

absl::StatusOr<Picture> Picture::Create(int64_t height, int64_t width) {
  if (height <= 0 || width <= 0 ||
      SaturatingProduct({height, width}) > kMaxPixels) {
    return absl::InvalidArgumentError(absl::StrCat(
        "got ", width, "x", height, " pixels, expected 1 to ", kMaxPixels));
  }
  return Picture(height, width);
}

bool IsPicture(std::string_view file) {
  return file.starts_with(kPngStart) || file.starts_with(kJpegStart) ||
         file.starts_with(kBmpStart);
}

absl::StatusOr<Picture> DecodePicture(std::string_view file) {
  if (file.starts_with(kPngStart)) return DecodePng(file);
  if (file.starts_with(kJpegStart)) return DecodeJpeg(file);
  if (file.starts_with(kBmpStart)) return DecodeBmp(file);
  return absl::InvalidArgumentError("not a PNG, a JPEG or a BMP");
}

absl::StatusOr<Picture> ReadPicture(const std::string& path) {
  QCONV_ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  absl::StatusOr<Picture> picture = DecodePicture(file);
  if (!picture.ok()) return cli::About(path, picture.status());
  return picture;
}

absl::Status WritePng(const std::string& path, const Picture& picture) {
  const absl::StatusOr<std::string> file = EncodePng(picture);
  if (!file.ok()) return cli::About(path, file.status());
  return cli::WriteFile(path, {*file});
}

}  // namespace qconv::pictures
