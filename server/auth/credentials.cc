#include "server/auth/credentials.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <cstddef>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "grpc/credentials.h"
#include "grpc/grpc.h"
#include "grpc/slice.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/security/tls_certificate_provider.h"
#include "grpcpp/security/tls_credentials_options.h"
#include "server/auth/tls_context.h"

namespace qconv::server {
namespace {

grpc_server_credentials* NewTlsCredentials(const SecurityOptions& options) {
  grpc::experimental::TlsServerCredentialsOptions tls(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          options.tls_key, options.tls_cert, options.tls_client_ca,
          kTlsReloadPeriod.count()));
  tls.watch_identity_key_cert_pairs();
  if (!options.tls_client_ca.empty()) {
    tls.watch_root_certs();
    tls.set_cert_request_type(
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc_tls_server_credentials_create(tls.c_credentials_options());
}

// Covers the services that gRPC provides, such as reflection.
struct TokenCheck {
  absl::Status Check(std::span<const grpc_metadata> metadata) const {
    const auto value_of = [metadata](std::string_view key) {
      for (const grpc_metadata& entry : metadata) {
        if (TextOf(entry.key) == key) return TextOf(entry.value);
      }
      return std::string_view();
    };
    const std::string_view path = value_of(":path");
    for (const std::string& prefix : open_prefixes) {
      if (path.starts_with(prefix)) return absl::OkStatus();
    }
    return tokens.Authenticate(value_of(kAuthorizationKey)).status();
  }

  static std::string_view TextOf(const grpc_slice& slice) {
    return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)),
            GRPC_SLICE_LENGTH(slice)};
  }

  const Tokens& tokens;
  std::vector<std::string> open_prefixes = {"/grpc.health.v1.Health/"};
};

// Built on gRPC's C interface, since its C++ one takes no metadata processor
// on a plaintext port.
class Credentials final : public grpc::ServerCredentials {
 public:
  explicit Credentials(grpc_server_credentials* owned)
      : ServerCredentials(owned) {}

  void Require(const TokenCheck& check) {
    grpc_server_credentials_set_auth_metadata_processor(
        c_creds(),
        {.process = Process,
         .destroy = [](void* state) { delete static_cast<TokenCheck*>(state); },
         .state = new TokenCheck(check)});
  }

 private:
  static void Process(void* state, grpc_auth_context* /*context*/,
                      const grpc_metadata* metadata, size_t count,
                      grpc_process_auth_metadata_done_cb done, void* call) {
    const absl::Status status =
        static_cast<const TokenCheck*>(state)->Check({metadata, count});
    done(call, nullptr, 0, nullptr, 0,
         static_cast<grpc_status_code>(status.code()),
         std::string(status.message()).c_str());
  }
};

bool IsLocal(std::string_view listen) {
  const std::string host(listen.substr(0, listen.rfind(':')));
  in_addr address{};
  return listen.starts_with("unix:") || host == "localhost" ||
         host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 &&
          ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeCredentials(
    const SecurityOptions& options, const Tokens& tokens,
    const std::vector<std::string_view>& guarded_services) {
  // The certificate watcher needs gRPC running before any credentials exist.
  grpc_init();
  const absl::Cleanup shut_down = grpc_shutdown;
  std::shared_ptr<Credentials> credentials;
  if (!options.uses_tls()) {
    credentials = std::make_shared<Credentials>(
        grpc_insecure_server_credentials_create());
  } else {
    // gRPC would start with bad files, and then fail every handshake.
    QCONV_RETURN_IF_ERROR(ReadTlsContext(options).status());
    credentials = std::make_shared<Credentials>(NewTlsCredentials(options));
  }
  if (tokens.required()) {
    TokenCheck check = {tokens};
    for (const std::string_view service : guarded_services) {
      check.open_prefixes.push_back(absl::StrCat("/", service, "/"));
    }
    credentials->Require(check);
  }
  return credentials;
}

std::string ExposureWarning(std::string_view listen,
                            const SecurityOptions& options) {
  if (IsLocal(listen)) return "";
  if (!options.has_tokens() && options.tls_client_ca.empty()) {
    return absl::StrCat(
        "listening on ", listen,
        " with no credentials: anyone who can reach it can run, create and "
        "delete models; see --token_file and --tls_client_ca");
  }
  if (options.tls_cert.empty()) {
    return absl::StrCat("listening on ", listen,
                        " with no TLS: tokens cross the network in the clear; "
                        "see --tls_cert");
  }
  return "";
}

}  // namespace qconv::server
