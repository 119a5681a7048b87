// RGB pictures, and their files.

#ifndef QCONV_CLIENT_PICTURES_PICTURE_H_
#define QCONV_CLIENT_PICTURES_PICTURE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace qconv::pictures {

struct Picture {
  static constexpr int64_t kChannels = 3;

  Picture() = default;
  // All white.
  Picture(int64_t height, int64_t width)
      : height(height), width(width), pixels(height * width * kChannels, 255) {}

  // The same, for sizes from a file, which it checks.
  static absl::StatusOr<Picture> Create(int64_t height, int64_t width);

  uint8_t* at(int64_t y, int64_t x) {
    return &pixels[(y * width + x) * kChannels];
  }
  const uint8_t* at(int64_t y, int64_t x) const {
    return &pixels[(y * width + x) * kChannels];
  }

  int64_t height = 0;
  int64_t width = 0;
  // HWC.
  std::vector<uint8_t> pixels;
};

// Whether a file starts as a PNG, a JPEG or a BMP does.
bool IsPicture(std::string_view file);

// The picture is upright. Its colours are the stored ones, as in training:
// transparency, gamma and colour profiles are ignored.
absl::StatusOr<Picture> DecodePicture(std::string_view file);
absl::StatusOr<Picture> ReadPicture(const std::string& path);

absl::Status WritePng(const std::string& path, const Picture& picture);

}  // namespace qconv::pictures

#endif  // QCONV_CLIENT_PICTURES_PICTURE_H_
