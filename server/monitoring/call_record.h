// Who makes a call, whether they may, and the account of how it went.

#ifndef QCONV_SERVER_MONITORING_CALL_RECORD_H_
#define QCONV_SERVER_MONITORING_CALL_RECORD_H_

#include <sys/types.h>

#include <array>
#include <functional>
#include <list>
#include <string>
#include <string_view>

#include "absl/base/call_once.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/support/clock.h"
#include "server/auth/tokens.h"
#include "server/monitoring/log_throttle.h"
#include "server/monitoring/metrics.h"

namespace qconv::server {

// The metadata or header that carries a call's id, in both directions.
inline constexpr char kRequestIdKey[] = "x-request-id";

// What a call says of itself before its message.
struct CallOrigin {
  // The values of kAuthorizationKey and kRequestIdKey, or empty.
  std::string_view authorization;
  std::string_view request_id;
  // Gives the client's address.
  std::function<std::string()> peer;
  bool over_http = false;
};

// What the records of all calls share.
class CallLedger {
 public:
  struct Method {
    CallLedger& ledger;
    std::string name;
    Role needed_role;
    MethodMetrics metrics;
  };

  CallLedger(const Tokens& tokens, Metrics& metrics)
      : tokens_(tokens), metrics_(metrics) {}

  // Not thread-safe. The result lives as long as the ledger.
  const Method& AddMethod(std::string_view name, Role needed_role);

 private:
  friend class CallRecord;

  const Tokens& tokens_;
  Metrics& metrics_;
  std::list<Method> methods_;
  // By code, so that overload does not hide a rarer failure.
  std::array<LogThrottle, kStatusCodeCount> throttles_;
};

// Thread-safe. Use it only until its call is finished.
class CallRecord {
 public:
  // Checks the token.
  CallRecord(const CallLedger::Method& method, const CallOrigin& origin);

  // OK, or why the call must be refused with no message read.
  const absl::Status& access() const { return access_; }
  const Caller& caller() const { return caller_; }
  const std::string& request_id() const { return request_id_; }
  bool over_http() const { return over_http_; }

  // The user of this machine who made the call, found once by `find` from the
  // caller's address.
  const absl::StatusOr<uid_t>& LocalUser(
      absl::FunctionRef<absl::StatusOr<uid_t>(std::string_view)> find) const;

  // Counts and logs the outcome of one request, which arrived at `start`.
  void Report(const absl::Status& status, Time start) const;
  Metrics& metrics() const { return method_.ledger.metrics_; }

 private:
  const CallLedger::Method& method_;
  const std::function<std::string()> peer_;
  const bool over_http_;
  const std::string request_id_;
  absl::Status access_;
  Caller caller_;
  mutable absl::once_flag found_user_;
  mutable absl::StatusOr<uid_t> user_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_MONITORING_CALL_RECORD_H_
