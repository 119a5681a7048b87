// What a model's id looks like. No name may look the same, so text that stands
// for either has one meaning.

#ifndef QCONV_BASE_ID_FORM_H_
#define QCONV_BASE_ID_FORM_H_

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "absl/strings/ascii.h"

namespace qconv {

// Whether `text` is 64 hexadecimal digits, in either case.
inline bool HasIdForm(std::string_view text) {
  constexpr size_t kIdDigits = 64;
  return text.size() == kIdDigits &&
         std::ranges::all_of(text, absl::ascii_isxdigit);
}

}  // namespace qconv

#endif  // QCONV_BASE_ID_FORM_H_
