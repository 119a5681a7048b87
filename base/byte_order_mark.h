// What spreadsheets, and editors on Windows, put before UTF-8.

#ifndef QCONV_BASE_BYTE_ORDER_MARK_H_
#define QCONV_BASE_BYTE_ORDER_MARK_H_

#include <string_view>

namespace qconv {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace qconv

#endif  // QCONV_BASE_BYTE_ORDER_MARK_H_
