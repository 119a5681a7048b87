#include "client/load/table.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace qconv::load {

std::string Figure(double value) {
  int decimals = 0;
  while (decimals < 3 && value * std::pow(10, decimals) < 100) ++decimals;
  return absl::StrFormat("%.*f", decimals, value);
}

std::string LoadName(const Step& step) {
  return step.has_rate() ? absl::StrCat(Figure(step.rate()), "/s")
                         : absl::StrCat("concurrency ", step.concurrency());
}

std::string Title(const Report& report) {
  std::set<std::string> devices;
  for (const Step& step : report.steps()) {
    devices.insert(step.devices().begin(), step.devices().end());
  }
  return absl::StrCat(report.workload(), " by ", report.rpc(), " at ",
                      report.target(), devices.empty() ? "" : " on ",
                      absl::StrJoin(devices, ", "));
}

std::vector<Row> Rows(const Report& report) {
  std::vector<Row> rows = {{"load", "requests", "errors", "ok/s", "GOP/s",
                            "p50", "p90", "p99", "p99.9", "queue", "compute",
                            "batch"}};
  for (const Step& step : report.steps()) {
    Row& row =
        rows.emplace_back(Row{LoadName(step), absl::StrCat(step.requests()),
                              absl::StrCat(step.failed() + step.wrong())});
    const report::v1::Distribution& latency = step.latency_ms();
    for (const double value :
         {step.throughput(), step.gops(), latency.p50(), latency.p90(),
          latency.p99(), latency.p999(), step.queue_ms().mean(),
          step.compute_ms().mean(), step.batch_size().mean()}) {
      row.push_back(step.succeeded() > 0 ? Figure(value) : "-");
    }
    constexpr int kGopsColumn = 4;
    if (step.gops() == 0) row[kGopsColumn] = "-";
  }
  return rows;
}

std::vector<std::string> Notes(const Report& report) {
  std::vector<std::string> notes = {
      "Times are in ms. The server's queue, compute and batch are means."};
  int64_t right = 0;
  int64_t wrong = 0;
  for (const Step& step : report.steps()) {
    right += step.succeeded();
    wrong += step.wrong();
    for (const report::v1::ErrorCount& error : step.errors()) {
      notes.push_back(absl::StrCat("At ", LoadName(step), ", ", error.count(),
                                   " ", error.code(), ": ",
                                   error.first_message()));
    }
  }
  if (report.verified()) {
    notes.push_back(absl::StrCat("Verified ", right + wrong,
                                 " replies against the reference: ", wrong,
                                 " wrong."));
  }
  if (report.highest_rate() > 0) {
    notes.push_back(absl::StrCat("The highest rate with p99 within ",
                                 report.max_p99_ms(), " ms is ",
                                 Figure(report.highest_rate()), "/s."));
  }
  if (!report.date().empty()) {
    notes.push_back(absl::StrCat(
        "Measured on ", report.date(), " by qconv ", report.client_version(),
        ", against qconv_server ", report.server_version(), " with:"));
    notes.insert(notes.end(), report.hardware().begin(),
                 report.hardware().end());
  }
  return notes;
}

std::vector<std::string> Warnings(const Report& report) {
  std::vector<std::string> warnings;
  for (const Step& step : report.steps()) {
    for (const std::string& warning : step.warnings()) {
      warnings.push_back(absl::StrCat("at ", LoadName(step), ", ", warning));
    }
  }
  return warnings;
}

std::string FormatTable(const Report& report) {
  const std::vector<Row> rows = Rows(report);
  std::vector<int> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max<int>(widths[i], row[i].size());
    }
  }
  std::string text = Title(report) + "\n\n";
  for (const Row& row : rows) {
    absl::StrAppendFormat(&text, "%-*s", widths[0], row[0]);
    for (size_t i = 1; i < row.size(); ++i) {
      absl::StrAppendFormat(&text, "  %*s", widths[i], row[i]);
    }
    text += '\n';
  }
  return absl::StrCat(text, "\n", absl::StrJoin(Notes(report), "\n"), "\n");
}

}  // namespace qconv::load
