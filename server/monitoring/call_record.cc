#include "server/monitoring/call_record.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/base/log_severity.h"
#include "absl/log/vlog_is_on.h"
#include "absl/random/random.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/monitoring/log.h"

namespace qconv::server {
namespace {

constexpr size_t kMaxRequestIdBytes = 128;

bool IsRequestIdCharacter(char character) {
  return absl::ascii_isalnum(character) ||
         absl::StrContains("-_.:/+=", character);
}

std::string RequestIdOf(std::string_view given) {
  if (!given.empty() && given.size() <= kMaxRequestIdBytes &&
      std::ranges::all_of(given, IsRequestIdCharacter)) {
    return std::string(given);
  }
  thread_local absl::InsecureBitGen random;
  return absl::StrCat(
      absl::Hex(absl::Uniform<uint64_t>(random), absl::kZeroPad16));
}

absl::LogSeverity SeverityOf(const absl::Status& status) {
  if (status.ok()) return absl::LogSeverity::kInfo;
  return absl::IsInternal(status) || absl::IsUnknown(status)
             ? absl::LogSeverity::kError
             : absl::LogSeverity::kWarning;
}

}  // namespace

const CallLedger::Method& CallLedger::AddMethod(std::string_view name,
                                                Role needed_role) {
  const std::string text(name);
  methods_.push_back({*this, text, needed_role, metrics_.AddMethod(text)});
  return methods_.back();
}

CallRecord::CallRecord(const CallLedger::Method& method,
                       const CallOrigin& origin)
    : method_(method),
      peer_(origin.peer),
      over_http_(origin.over_http),
      request_id_(RequestIdOf(origin.request_id)) {
  const absl::StatusOr<Caller> caller =
      method.ledger.tokens_.Authenticate(origin.authorization);
  if (!caller.ok()) {
    access_ = caller.status();
    return;
  }
  caller_ = *caller;
  if (caller_.role < method.needed_role) {
    access_ = absl::PermissionDeniedError(absl::StrCat(
        method.name, " needs a token from the server's --admin_token_file"));
  }
}

const absl::StatusOr<uid_t>& CallRecord::LocalUser(
    absl::FunctionRef<absl::StatusOr<uid_t>(std::string_view)> find) const {
  absl::call_once(found_user_, [&] { user_ = find(peer_()); });
  return user_;
}

void CallRecord::Report(const absl::Status& status, Time start) const {
  const Time now = SteadyNow();
  method_.metrics.Count(status.code(), now - start);

  std::optional<int64_t> held_back;
  if (VLOG_IS_ON(1)) {
    held_back = 0;
  } else if (!status.ok()) {
    held_back =
        method_.ledger.throttles_[static_cast<size_t>(status.code())].Admit(
            now);
  }
  if (!held_back.has_value()) return;

  std::vector<LogField> fields = {
      {"request_id", request_id_},
      {"method", method_.name},
      {"code", absl::StatusCodeToString(status.code())},
      {"seconds", Seconds(now - start)},
      {"peer", peer_()},
  };
  if (!status.ok()) fields.push_back({"error", std::string(status.message())});
  if (*held_back > 0) {
    fields.push_back({"suppressed", static_cast<double>(*held_back)});
  }
  LogWithFields(SeverityOf(status),
                status.ok() ? "request served" : "request failed", fields);
}

}  // namespace qconv::server
