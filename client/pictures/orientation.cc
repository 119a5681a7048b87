#include "client/pictures/orientation.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "client/pictures/file_numbers.h"

namespace qconv::pictures {

int OrientationInExif(std::string_view tiff) {
  constexpr size_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  const auto number = [tiff](size_t offset, size_t size) {
    return NumberAt(tiff, offset, size, /*big_endian=*/tiff.starts_with("MM"));
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    const size_t value = number(entry + 8, 2);
    if (number(entry, 2) == kOrientationTag && value >= 1 && value <= 8) {
      return static_cast<int>(value);
    }
  }
  return 1;
}

int OrientationOfJpeg(std::string_view jpeg) {
  constexpr std::string_view kExif("Exif\0\0", 6);
  // After the file's own marker, each segment has a marker and its length.
  for (size_t start = 2; start + 4 <= jpeg.size() && jpeg[start] == '\xFF';) {
    const size_t length = NumberAt(jpeg, start + 2, 2, /*big_endian=*/true);
    const std::string_view content = jpeg.substr(start + 4, length);
    if (content.starts_with(kExif))
      return OrientationInExif(content.substr(kExif.size()));
    start += 2 + length;
  }
  return 1;
}

Picture Upright(Picture stored, int orientation) {
  if (orientation == 1) return stored;
  // 1 to 4 are no flip, left to right, both ways and top to bottom. 5 to 8 are
  // the same, after rows and columns have been swapped.
  const bool swaps = orientation > 4;
  const int flips = (orientation - 1) % 4;
  Picture upright(swaps ? stored.width : stored.height,
                  swaps ? stored.height : stored.width);
  for (int64_t y = 0; y < upright.height; ++y) {
    for (int64_t x = 0; x < upright.width; ++x) {
      int64_t row = flips >= 2 ? upright.height - 1 - y : y;
      int64_t column = flips == 1 || flips == 2 ? upright.width - 1 - x : x;
      if (swaps) std::swap(row, column);
      std::copy_n(stored.at(row, column), Picture::kChannels, upright.at(y, x));
    }
  }
  return upright;
}

}  // namespace qconv::pictures
