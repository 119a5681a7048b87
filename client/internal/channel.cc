#include "client/internal/channel.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/text_file.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/support/channel_arguments.h"

namespace qconv::client_internal {
namespace {

// gRPC watches each server's health, and skips one that is NOT_SERVING.
constexpr char kServiceConfig[] = R"({
  "loadBalancingConfig": [{"round_robin": {}}],
  "healthCheckConfig": {"serviceName": ""}
})";

bool UsesTls(const ClientOptions& options) {
  return options.tls || !options.tls_ca.empty() || !options.tls_cert.empty();
}

// gRPC would only log it, and report the server as unavailable.
absl::Status CheckPem(std::string_view field, std::string_view text,
                      std::string_view label) {
  if (text.empty() || absl::StrContains(text, absl::StrCat(label, "-----"))) {
    return absl::OkStatus();
  }
  const absl::Status encoding = CheckPemEncoding(text);
  return absl::InvalidArgumentError(
      absl::StrCat(field, ": expected a ", label, " as PEM text",
                   encoding.ok() ? "" : ": ", encoding.message()));
}

}  // namespace

bool IsLocal(std::string_view target) {
  for (const std::string_view host : {"127.0.0.1:", "localhost:", "[::1]:"}) {
    if (absl::ConsumePrefix(&target, host)) {
      return std::ranges::all_of(target, absl::ascii_isdigit);
    }
  }
  return target.starts_with("unix:") || target.starts_with("unix-abstract:");
}

bool IsAddressList(std::string_view target) {
  return target.starts_with("ipv4:") || target.starts_with("ipv6:");
}

std::vector<std::string_view> SplitTargets(std::string_view targets) {
  if (IsAddressList(targets)) return {targets};
  std::vector<std::string_view> list = absl::StrSplit(targets, ',');
  for (std::string_view& target : list) {
    target = absl::StripAsciiWhitespace(target);
  }
  return list;
}

absl::Status CheckOptions(const std::vector<std::string_view>& targets,
                          const ClientOptions& options) {
  if (options.max_attempts < 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "max_attempts: got ", options.max_attempts, ", expected at least 1"));
  }
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return absl::InvalidArgumentError(
        "tls_cert and tls_key: got one, expected both or neither");
  }
  QCONV_RETURN_IF_ERROR(CheckPem("tls_ca", options.tls_ca, "CERTIFICATE"));
  QCONV_RETURN_IF_ERROR(CheckPem("tls_cert", options.tls_cert, "CERTIFICATE"));
  QCONV_RETURN_IF_ERROR(CheckPem("tls_key", options.tls_key, "PRIVATE KEY"));
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        "token: expected printable ASCII, with no spaces or line breaks");
  }
  for (const std::string_view target : targets) {
    if (target.empty()) {
      return absl::InvalidArgumentError(
          "target: got an empty one, expected HOST:PORT or unix:PATH");
    }
    if (!options.token.empty() && !UsesTls(options) && !IsLocal(target)) {
      return absl::InvalidArgumentError(
          absl::StrCat("token: it would travel to ", Quoted(target),
                       " in clear text; turn on TLS"));
    }
  }
  return absl::OkStatus();
}

std::shared_ptr<grpc::Channel> MakeChannel(std::string_view target,
                                           const ClientOptions& options,
                                           std::string_view authority) {
  grpc::ChannelArguments arguments;
  if (!authority.empty()) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, std::string(authority));
  }
  arguments.SetServiceConfigJSON(kServiceConfig);
  // The server's limits bound a reply; gRPC's default is 4 MiB.
  arguments.SetMaxReceiveMessageSize(-1);
  // Otherwise every client of one target in the process shares one socket.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // gRPC's defaults, 1 s growing to 120 s, notice a restarted server late.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 5000);
  // With gRPC's 30 s between lookups, a rolling update can replace every server
  // that the client knows.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  // gRPC would send even these through $http_proxy.
  if (IsLocal(target) || target.starts_with("ipv4:127.") ||
      target.starts_with("ipv6:[::1]")) {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
  return grpc::CreateCustomChannel(
      std::string(target),
      UsesTls(options)
          ? grpc::SslCredentials({.pem_root_certs = options.tls_ca,
                                  .pem_private_key = options.tls_key,
                                  .pem_cert_chain = options.tls_cert})
          : grpc::InsecureChannelCredentials(),
      arguments);
}

}  // namespace qconv::client_internal
