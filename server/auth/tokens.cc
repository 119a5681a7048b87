#include "server/auth/tokens.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/text_file.h"
#include "openssl/crypto.h"
#include "openssl/evp.h"

namespace qconv::server {
namespace {

// gRPC starts to refuse metadata at twice this.
constexpr size_t kMaxTokenBytes = 4096;

}  // namespace

absl::StatusOr<Tokens> Tokens::Read(const SecurityOptions& options) {
  Tokens tokens;
  QCONV_RETURN_IF_ERROR(
      tokens.AddFile("--token_file", options.token_file, Role::kUser));
  QCONV_RETURN_IF_ERROR(tokens.AddFile("--admin_token_file",
                                       options.admin_token_file, Role::kAdmin));
  return tokens;
}

absl::StatusOr<Caller> Tokens::Authenticate(
    std::string_view authorization) const {
  if (!required()) return Caller{.role = Role::kAdmin};
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "the call has no token; expected the metadata or header "
        "\"authorization: Bearer TOKEN\"");
  }
  const Digest digest = DigestOf(
      absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  // No early exit, so that the time taken says nothing of the tokens.
  bool known = false;
  bool admin = false;
  int token = 0;
  for (int i = 0; i < std::ssize(entries_); ++i) {
    const Entry& entry = entries_[i];
    const bool equal =
        CRYPTO_memcmp(digest.data(), entry.digest.data(), digest.size()) == 0;
    known |= equal;
    token = std::max(token, i * static_cast<int>(equal));
    admin |= equal & (entry.role == Role::kAdmin);
  }
  if (!known) {
    return absl::UnauthenticatedError("the server does not know this token");
  }
  return Caller{admin ? Role::kAdmin : Role::kUser, token};
}

Tokens::Digest Tokens::DigestOf(std::string_view token) {
  Digest digest;
  CHECK(EVP_Digest(token.data(), token.size(), digest.data(), nullptr,
                   EVP_sha256(), nullptr));
  return digest;
}

absl::Status Tokens::AddFile(std::string_view flag, const std::string& path,
                             Role role) {
  if (path.empty()) return absl::OkStatus();
  const std::string subject = absl::StrCat(flag, " ", Quoted(path));
  const absl::StatusOr<std::vector<std::string>> lines = ReadLines(path);
  if (!lines.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(
        subject, absl::StripPrefix(lines.status().message(), path)));
  }
  const size_t count_before = entries_.size();
  int line_number = 0;
  for (const std::string& line : *lines) {
    ++line_number;
    const std::string_view token = absl::StripAsciiWhitespace(line);
    if (token.empty()) continue;
    if (token.size() > kMaxTokenBytes ||
        !std::ranges::all_of(token, absl::ascii_isgraph)) {
      return absl::InvalidArgumentError(absl::StrCat(
          subject, ": line ", line_number, " is not a token; expected at most ",
          kMaxTokenBytes, " printable ASCII characters and no space"));
    }
    entries_.push_back({DigestOf(token), role});
  }
  if (entries_.size() == count_before) {
    return absl::InvalidArgumentError(
        absl::StrCat(subject, " has no token; expected one a line"));
  }
  return absl::OkStatus();
}

}  // namespace qconv::server
