// Who makes a call, whether they may, and the account of how it went.

#ifndef QCONV_SERVER_MONITORING_CALL_RECORD_H_
#define QCONV_SERVER_MONITORING_CALL_RECORD_H_

#include <sys/types.h>

#include <array>
#include <list>
#include <string>
#include <string_view>

#include "absl/base/call_once.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/scheduling/batcher.h"
#include "engine/support/clock.h"
#include "server/auth/tokens.h"
#include "server/monitoring/log_throttle.h"
#include "server/monitoring/metrics.h"

namespace grpc {
class CallbackServerContext;
}  // namespace grpc

namespace qconv::server {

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
  // Checks the token, and puts the request id in the trailing metadata.
  CallRecord(const CallLedger::Method& method,
             grpc::CallbackServerContext& context);

  // OK, or why the call must be refused with no message read.
  const absl::Status& access() const { return access_; }
  const Caller& caller() const { return caller_; }

  // The user of this machine who made the call, found once by `find` from the
  // caller's address.
  const absl::StatusOr<uid_t>& LocalUser(
      absl::FunctionRef<absl::StatusOr<uid_t>(std::string_view)> find) const;

  // Counts and logs the outcome of one request, which arrived at `start`.
  void Report(const absl::Status& status, Time start) const;
  void ReportRun(const RunStats& stats) const;

 private:
  const CallLedger::Method& method_;
  const grpc::CallbackServerContext& context_;
  const std::string request_id_;
  absl::Status access_;
  Caller caller_;
  mutable absl::once_flag found_user_;
  mutable absl::StatusOr<uid_t> user_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_MONITORING_CALL_RECORD_H_
