// How a client wants its outputs.

#ifndef QCONV_SERVER_HTTP_REPLY_FORM_H_
#define QCONV_SERVER_HTTP_REPLY_FORM_H_

#include <cstddef>
#include <vector>

namespace qconv::server {

// Says which outputs follow the reply's JSON as bytes.
struct ReplyForm {
  bool IsBinary(size_t output) const {
    return output < named.size() ? named[output] : others;
  }

  // For each output that the request names.
  std::vector<bool> named = {};
  bool others = false;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_REPLY_FORM_H_
