#include "server/http/browser_guard.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace qconv::server {
namespace {

// Whether anyone on the internet could own `host`, which may have a port.
bool IsPublicName(std::string_view host) {
  if (host.starts_with('[')) return false;
  host = host.substr(0, host.find(':'));
  const bool is_address = std::ranges::all_of(
      host, [](char each) { return each == '.' || absl::ascii_isdigit(each); });
  return !is_address && absl::StrContains(host, '.') &&
         !absl::EndsWithIgnoreCase(host, ".localhost");
}

}  // namespace

absl::Status CheckNotFromPage(const HttpRequest& request, bool is_open) {
  const auto has = [&request](std::string_view name) {
    return request.headers.contains(name);
  };
  // No page can remove these. "none" is for an address that the user has typed.
  if (has("origin") ||
      (has("sec-fetch-site") && request.header("sec-fetch-site") != "none")) {
    return absl::PermissionDeniedError(
        "the server takes no requests from web pages, and this one has the "
        "header Origin or Sec-Fetch-Site");
  }
  // A page can also point its own name at this machine, and its GET then has
  // neither. It does have a language. So has Node.js, which names a mode too.
  const bool like_a_browser = has("accept-language") && !has("sec-fetch-mode");
  const std::string_view host = request.header("host");
  if (is_open && (request.on_loopback || like_a_browser) &&
      IsPublicName(host)) {
    return absl::PermissionDeniedError(absl::StrCat(
        "Host is ", Quoted(host),
        ", which a web page could have pointed here; use the server's address, "
        "or give the server TLS or tokens"));
  }
  return absl::OkStatus();
}

}  // namespace qconv::server
