// The release that this is.

#ifndef QCONV_BASE_VERSION_H_
#define QCONV_BASE_VERSION_H_

#include <string_view>

namespace qconv {

inline constexpr std::string_view kVersion = "0.2.0";

}  // namespace qconv

#endif  // QCONV_BASE_VERSION_H_
