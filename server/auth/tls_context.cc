#include "server/auth/tls_context.h"

#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/read_file.h"
#include "base/text.h"
#include "base/text_file.h"
#include "openssl/err.h"
#include "openssl/ssl.h"

namespace qconv::server {
namespace {

// Takes its cause from OpenSSL's queue of errors, unless the file is in an
// encoding that OpenSSL would not name.
absl::Status FileError(std::string_view flag, const std::string& path,
                       std::string_view expected) {
  const auto error = ERR_get_error();
  ERR_clear_error();
  const std::string subject = absl::StrCat(flag, " ", Quoted(path));
  if (ERR_SYSTEM_ERROR(error)) {
    return absl::ErrnoToStatus(ERR_GET_REASON(error), subject);
  }
  const absl::Status encoding = CheckPemEncoding(ReadFile(path).value_or(""));
  return absl::InvalidArgumentError(absl::StrCat(
      subject, " is not ", expected, ": ",
      encoding.ok() ? absl::NullSafeStringView(ERR_reason_error_string(error))
                    : encoding.message()));
}

}  // namespace

absl::StatusOr<std::shared_ptr<SSL_CTX>> ReadTlsContext(
    const SecurityOptions& options) {
  if (options.tls_cert.empty() || options.tls_key.empty()) {
    return absl::InvalidArgumentError(
        "--tls_cert and --tls_key need each other, and --tls_client_ca needs "
        "both");
  }
  std::shared_ptr<SSL_CTX> owner(SSL_CTX_new(TLS_server_method()),
                                 SSL_CTX_free);
  SSL_CTX* const context = owner.get();
  CHECK(context != nullptr);
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // No session could be resumed once the files have been read again.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // Otherwise an encrypted key would prompt for its password.
  SSL_CTX_set_default_passwd_cb(context,
                                [](char*, int, int, void*) { return -1; });
  ERR_clear_error();
  if (SSL_CTX_use_certificate_chain_file(context, options.tls_cert.c_str()) !=
      1) {
    return FileError("--tls_cert", options.tls_cert, "a PEM certificate chain");
  }
  if (SSL_CTX_use_PrivateKey_file(context, options.tls_key.c_str(),
                                  SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return FileError("--tls_key", options.tls_key,
                     "the unencrypted PEM key of --tls_cert");
  }
  if (options.tls_client_ca.empty()) return owner;
  if (SSL_CTX_load_verify_file(context, options.tls_client_ca.c_str()) != 1) {
    return FileError("--tls_client_ca", options.tls_client_ca,
                     "a list of PEM certificates");
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                     nullptr);
  return owner;
}

}  // namespace qconv::server
