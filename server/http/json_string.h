// Text inside JSON.

#ifndef QCONV_SERVER_HTTP_JSON_STRING_H_
#define QCONV_SERVER_HTTP_JSON_STRING_H_

#include <string>
#include <string_view>

namespace qconv::server {

// UTF-8 `text` in quotes, with escapes for what could act on a terminal too.
std::string JsonString(std::string_view text);

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_JSON_STRING_H_
