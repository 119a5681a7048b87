#include "client/cli/connection_flags.h"

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "base/text_file.h"
#include "client/cli/files.h"

namespace qconv::cli {
namespace {

// An empty file must not quietly turn off what its flag asks for.
absl::StatusOr<std::string> ReadCredential(const std::string& path) {
  if (path.empty()) return "";
  QCONV_ASSIGN_OR_RETURN(std::string text, ReadTextFile(path));
  absl::StripAsciiWhitespace(&text);
  if (text.empty()) {
    return About(path, absl::InvalidArgumentError("the file is empty"));
  }
  return text;
}

}  // namespace

absl::StatusOr<ClientOptions> ReadOptions(const ConnectionFlags& flags) {
  ClientOptions options = {.tls = flags.tls};
  QCONV_ASSIGN_OR_RETURN(options.tls_ca, ReadCredential(flags.tls_ca));
  QCONV_ASSIGN_OR_RETURN(options.tls_cert, ReadCredential(flags.tls_cert));
  QCONV_ASSIGN_OR_RETURN(options.tls_key, ReadCredential(flags.tls_key));
  QCONV_ASSIGN_OR_RETURN(options.token, ReadCredential(flags.token_file));
  return options;
}

}  // namespace qconv::cli
