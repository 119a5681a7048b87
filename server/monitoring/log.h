// The process's log, on standard error: Abseil's, as text or as JSON lines.

#ifndef QCONV_SERVER_MONITORING_LOG_H_
#define QCONV_SERVER_MONITORING_LOG_H_

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/base/log_severity.h"

namespace qconv::server {

enum class LogFormat { kText, kJson };

bool AbslParseFlag(std::string_view text, LogFormat* format,
                   std::string* error);
std::string AbslUnparseFlag(LogFormat format);

// Call it once, before any thread starts. It applies to gRPC's lines too.
// `verbose` turns on INFO and VLOG(1).
void InitializeLog(LogFormat format, bool verbose);

// Lines are written in the background. Call this before the process ends. It
// gives up soon if nobody reads them.
void FlushLog();

struct LogField {
  std::string_view key;
  // Text may hold any bytes.
  std::variant<std::string, double> value;
};

// Logs one line, with the fields as `key=value` or as members of its object.
void LogWithFields(absl::LogSeverity severity, std::string_view message,
                   std::span<const LogField> fields);

}  // namespace qconv::server

#endif  // QCONV_SERVER_MONITORING_LOG_H_
