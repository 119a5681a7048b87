// Keeps web pages out. A browser sends a page's requests wherever its user can
// reach, with the user's client certificate if need be.

#ifndef QCONV_SERVER_HTTP_BROWSER_GUARD_H_
#define QCONV_SERVER_HTTP_BROWSER_GUARD_H_

#include "absl/status/status.h"
#include "server/http/messages.h"

namespace qconv::server {

// PERMISSION_DENIED if a page may have sent `request`. A server `is_open` if it
// has neither TLS nor tokens.
absl::Status CheckNotFromPage(const HttpRequest& request, bool is_open);

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_BROWSER_GUARD_H_
