// Numbers in the header of a picture's file.

#ifndef QCONV_CLIENT_PICTURES_FILE_NUMBERS_H_
#define QCONV_CLIENT_PICTURES_FILE_NUMBERS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace qconv::pictures {

// The number in `size` bytes at `offset`, or 0 past the end.
inline size_t NumberAt(std::string_view bytes, size_t offset, size_t size,
                       bool big_endian) {
  if (offset + size > bytes.size()) return 0;
  size_t number = 0;
  for (size_t i = 0; i < size; ++i) {
    number = number << 8 | static_cast<uint8_t>(
                               bytes[offset + (big_endian ? i : size - 1 - i)]);
  }
  return number;
}

}  // namespace qconv::pictures

#endif  // QCONV_CLIENT_PICTURES_FILE_NUMBERS_H_
