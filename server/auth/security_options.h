// Who may call the server.

#ifndef QCONV_SERVER_AUTH_SECURITY_OPTIONS_H_
#define QCONV_SERVER_AUTH_SECURITY_OPTIONS_H_

#include <string>

namespace qconv::server {

// Paths, each of which may be empty. docs/security.md explains them under the
// names of their flags.
struct SecurityOptions {
  bool uses_tls() const {
    return !tls_cert.empty() || !tls_key.empty() || !tls_client_ca.empty();
  }
  bool has_tokens() const {
    return !token_file.empty() || !admin_token_file.empty();
  }

  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string token_file;
  std::string admin_token_file;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_AUTH_SECURITY_OPTIONS_H_
