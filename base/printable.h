// Text from a model or a server, made safe to show. A terminal obeys control
// characters, and others reorder or hide what is around them.

#ifndef QCONV_BASE_PRINTABLE_H_
#define QCONV_BASE_PRINTABLE_H_

#include <string>
#include <string_view>

namespace qconv {

// `text` as one line of valid UTF-8, with C escapes for such characters and for
// stray bytes. Letters of any script stay, and so do earlier escapes.
std::string Printable(std::string_view text);

// The same JSON value, with \u escapes for such characters. `json` is UTF-8.
std::string PrintableJson(std::string_view json);

}  // namespace qconv

#endif  // QCONV_BASE_PRINTABLE_H_
