// PNG files.

#ifndef QCONV_CLIENT_PICTURES_PNG_FILE_H_
#define QCONV_CLIENT_PICTURES_PNG_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/pictures/picture.h"

namespace qconv::pictures {

absl::StatusOr<Picture> DecodePng(std::string_view file);
absl::StatusOr<std::string> EncodePng(const Picture& picture);

}  // namespace qconv::pictures

#endif  // QCONV_CLIENT_PICTURES_PNG_FILE_H_
