#include "client/load/html.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/load/page.h"
#include "client/load/plot.h"
#include "client/load/table.h"

namespace qconv::load {
namespace {

constexpr char kThroughput[] = "successful requests a second";

// The steps of one kind of loop that had a success, by rising load.
std::vector<const Step*> Curve(const Report& report, bool open) {
  std::vector<const Step*> steps;
  for (const Step& step : report.steps()) {
    if (step.has_rate() == open && step.succeeded() > 0) steps.push_back(&step);
  }
  std::ranges::stable_sort(steps, {}, [](const Step* step) {
    return step->rate() + step->concurrency();
  });
  return steps;
}

std::string Caption(const Step& step) {
  return step.has_rate() ? LoadName(step)
                         : absl::StrCat("c=", step.concurrency());
}

struct Measure {
  std::string_view name;
  double (*of)(const Step&);
};

// A line for each measure and each kind of loop.
std::string AgainstThroughput(const Report& report, std::string title,
                              std::string y_label, bool logarithmic,
                              const std::vector<Measure>& measures) {
  Plot plot = {
      std::move(title), kThroughput, std::move(y_label), logarithmic, {}};
  for (const bool open : {false, true}) {
    int color = 0;
    for (const Measure& measure : measures) {
      Series series = {std::string(measure.name), color++, open, {}};
      for (const Step* step : Curve(report, open)) {
        const double value = measure.of(*step);
        series.points.push_back(
            {step->throughput(), value,
             absl::StrCat(LoadName(*step), ": ", measure.name, " ",
                          Figure(value)),
             // The lines share their loads, so one says them for all.
             &measure == &measures.back() ? Caption(*step) : ""});
      }
      plot.series.push_back(std::move(series));
    }
  }
  return ToSvg(plot);
}

std::string ThroughputAgainstLoad(const Report& report, bool open) {
  Series series = {open ? "open loop" : "closed loop", 0, open, {}};
  for (const Step* step : Curve(report, open)) {
    series.points.push_back(
        {step->rate() + step->concurrency(), step->throughput(),
         absl::StrCat(LoadName(*step), ": ", Figure(step->throughput()))});
  }
  return ToSvg({.title = "Throughput against load",
                .x_label = open ? "offered requests a second" : "concurrency",
                .y_label = kThroughput,
                .series = {series}});
}

std::string Plots(const Report& report) {
  const std::vector<Measure> latencies = {
      {"p50", [](const Step& step) { return step.latency_ms().p50(); }},
      {"p90", [](const Step& step) { return step.latency_ms().p90(); }},
      {"p99", [](const Step& step) { return step.latency_ms().p99(); }},
      {"p99.9", [](const Step& step) { return step.latency_ms().p999(); }}};
  const std::vector<Measure> split = {
      {"total", [](const Step& step) { return step.latency_ms().mean(); }},
      {"queue", [](const Step& step) { return step.queue_ms().mean(); }},
      {"compute", [](const Step& step) { return step.compute_ms().mean(); }}};
  const std::vector<Measure> batches = {
      {"mean", [](const Step& step) { return step.batch_size().mean(); }},
      {"largest", [](const Step& step) { return step.batch_size().max(); }}};
  return absl::StrCat(
      AgainstThroughput(report, "Latency against throughput", "ms",
                        /*logarithmic=*/true, latencies),
      AgainstThroughput(report, "Where the time goes", "mean ms",
                        /*logarithmic=*/true, split),
      ThroughputAgainstLoad(report, /*open=*/false),
      ThroughputAgainstLoad(report, /*open=*/true),
      AgainstThroughput(report, "Batch size", "images", /*logarithmic=*/false,
                        batches));
}

std::string TableRows(const Report& report) {
  std::string html;
  for (const Row& row : Rows(report)) {
    const std::string_view tag = html.empty() ? "th" : "td";
    html += "<tr>";
    for (const std::string& cell : row) {
      absl::StrAppend(&html, "<", tag, ">", EscapeHtml(cell), "</", tag, ">");
    }
    html += "</tr>\n";
  }
  return html;
}

std::string Paragraph(std::string_view style, std::string_view text) {
  return absl::StrCat("<p class=\"", style, "\">", EscapeHtml(text), "</p>\n");
}

}  // namespace

std::string FormatHtml(const Report& report) {
  const std::string failure =
      report.failure().empty()
          ? ""
          : Paragraph("failure", "Failed: " + report.failure());
  std::string warnings;
  for (const std::string& warning : Warnings(report)) {
    warnings += Paragraph("warning", "Warning: " + warning);
  }
  std::string notes;
  for (const std::string& note : Notes(report)) {
    notes += Paragraph("note", note);
  }
  notes += Paragraph(
      "note",
      "Closed loops are drawn solid, with their concurrency as c. Open "
      "ones are dashed, with the rate that was offered.");
  return absl::StrReplaceAll(kPage, {{"{{title}}", EscapeHtml(Title(report))},
                                     {"{{failure}}", failure},
                                     {"{{warnings}}", warnings},
                                     {"{{rows}}", TableRows(report)},
                                     {"{{notes}}", notes},
                                     {"{{plots}}", Plots(report)}});
}

}  // namespace qconv::load
