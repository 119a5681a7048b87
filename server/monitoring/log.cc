#include "server/monitoring/log.h"

#include <chrono>
#include <cstdint>

#include "absl/base/no_destructor.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/printable.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "server/monitoring/log_writer.h"

namespace qconv::server {
namespace {

LogFormat log_format = LogFormat::kText;

LogWriter& Writer() {
  static absl::NoDestructor<LogWriter> writer;
  return *writer;
}

class Sink final : public absl::LogSink {
 public:
  Sink(absl::LogSeverity threshold, std::span<const LogField> fields)
      : threshold_(threshold), fields_(fields) {}

  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() < threshold_) return;
    if (log_format == LogFormat::kJson) {
      Writer().Write(AsJson(entry));
    } else {
      // A fatal entry comes a second time, with its stack.
      Writer().Write(entry.stacktrace().empty()
                         ? entry.text_message_with_prefix_and_newline()
                         : entry.stacktrace());
    }
    if (entry.log_severity() == absl::LogSeverity::kFatal) FlushLog();
  }

 private:
  std::string AsJson(const absl::LogEntry& entry) const {
    google::protobuf::Struct object;
    auto& members = *object.mutable_fields();
    members["time"].set_string_value(absl::FormatTime(
        "%Y-%m-%dT%H:%M:%E6SZ", entry.timestamp(), absl::UTCTimeZone()));
    members["severity"].set_string_value(
        absl::LogSeverityName(entry.log_severity()));
    members["message"].set_string_value(entry.text_message());
    if (!entry.stacktrace().empty()) {
      members["stack"].set_string_value(entry.stacktrace());
    }
    for (const auto& [key, value] : fields_) {
      if (const double* const number = std::get_if<double>(&value)) {
        members[key].set_number_value(*number);
      } else {
        members[key].set_string_value(std::get<std::string>(value));
      }
    }
    std::string line;
    if (!google::protobuf::json::MessageToJsonString(object, &line).ok()) {
      return "";
    }
    return PrintableJson(line) + '\n';
  }

  const absl::LogSeverity threshold_;
  const std::span<const LogField> fields_;
};

std::string FieldsAsText(std::span<const LogField> fields) {
  std::string text;
  for (const auto& [key, value] : fields) {
    if (const double* const number = std::get_if<double>(&value)) {
      absl::StrAppend(&text, " ", key, "=", *number);
    } else {
      absl::StrAppend(&text, " ", key, "=\"",
                      absl::CHexEscape(std::get<std::string>(value)), "\"");
    }
  }
  return text;
}

}  // namespace

bool AbslParseFlag(std::string_view text, LogFormat* format,
                   std::string* error) {
  if (text != "text" && text != "json") {
    *error = "expected text or json";
    return false;
  }
  *format = text == "json" ? LogFormat::kJson : LogFormat::kText;
  return true;
}

std::string AbslUnparseFlag(LogFormat format) {
  return format == LogFormat::kJson ? "json" : "text";
}

void InitializeLog(LogFormat format, bool verbose) {
  log_format = format;
  absl::InitializeLog();
  if (verbose) absl::SetGlobalVLogLevel(1);
  const absl::LogSeverity threshold =
      verbose ? absl::LogSeverity::kInfo : absl::LogSeverity::kWarning;
  Writer();
  static absl::NoDestructor<Sink> sink(threshold, std::span<const LogField>());
  absl::AddLogSink(sink.get());
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
}

void FlushLog() { Writer().Flush(std::chrono::milliseconds(250)); }

void LogWithFields(absl::LogSeverity severity, std::string_view message,
                   std::span<const LogField> fields) {
  if (const int64_t dropped = Writer().TakeDropCount(); dropped > 0) {
    LOG(WARNING) << "dropped " << dropped
                 << " lines that the log's reader did not take";
  }
  if (log_format == LogFormat::kText) {
    LOG(LEVEL(severity)) << message << FieldsAsText(fields);
    return;
  }
  Sink sink(severity, fields);
  LOG(LEVEL(severity)).ToSinkOnly(&sink) << message;
}

}  // namespace qconv::server
