// Bearer tokens, and what each lets its holder do.

#ifndef QCONV_SERVER_AUTH_TOKENS_H_
#define QCONV_SERVER_AUTH_TOKENS_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/auth/security_options.h"

namespace qconv::server {

// The metadata that carries a token.
inline constexpr char kAuthorizationKey[] = "authorization";

enum class Role {
  kUser,   // Runs and reads.
  kAdmin,  // Also creates, names, deletes and inspects models.
};

struct Caller {
  Role role = Role::kUser;
  // Which of the server's tokens it holds.
  int token = 0;
};

// Thread-safe. No error repeats a token, since errors are logged.
class Tokens {
 public:
  static absl::StatusOr<Tokens> Read(const SecurityOptions& options);

  // If not, every caller is an admin.
  bool required() const { return !entries_.empty(); }

  // Takes the value of kAuthorizationKey, which is empty if there is none.
  absl::StatusOr<Caller> Authenticate(std::string_view authorization) const;

 private:
  // Digests have one length, so comparing them does not reveal a token's.
  using Digest = std::array<uint8_t, 32>;
  struct Entry {
    Digest digest;
    Role role;
  };

  static Digest DigestOf(std::string_view token);
  absl::Status AddFile(std::string_view flag, const std::string& path,
                       Role role);

  std::vector<Entry> entries_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_AUTH_TOKENS_H_
