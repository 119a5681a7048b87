#include <string>
#include <vector>

#include "client/load/html.h"
#include "client/load/plot.h"
#include "client/load/table.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace qconv::load {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// Every text that a user or a server can choose is `text`.
Report ReportWith(const std::string& text) {
  Report report;
  report.set_target(text);
  report.set_workload(text);
  report.set_failure(text);
  report.set_date("2027-01-02T03:04:05Z");
  report.set_server_version(text);
  report.add_hardware(text);
  Tally tally;
  tally.Add(
      {.operations = 5e9, .batch_size = 2, .device = text, .warning = text},
      12.34, 0);
  tally.Add({.status = absl::InternalError(text)}, 1, 0);
  Step& step = *report.add_steps();
  step.set_rate(250);
  step.set_seconds(0.5);
  tally.Summarize(step);
  report.add_steps()->set_concurrency(4);
  return report;
}

TEST(TableTest, HasARowForEachStepAndErrorsByCode) {
  EXPECT_THAT(
      FormatTable(ReportWith("x")),
      AllOf(ContainsRegex("\n250/s +2 +1 +2.00 +10.0( +12.3){4}.* 2.00\n"),
            ContainsRegex("\nconcurrency 4 +0 +0( +-){9}\n"),
            HasSubstr("At 250/s, 1 INTERNAL: x\n"),
            ContainsRegex(
                "on 2027-01-02T03:04:05Z .*qconv_server x with:\nx\n")));
}

TEST(HtmlTest, TextStaysText) {
  EXPECT_THAT(FormatHtml(ReportWith("<b>&{{rows}}")),
              AllOf(Not(HasSubstr("<b>")),
                    HasSubstr("Failed: &lt;b&gt;&amp;{{rows}}<")));
}

TEST(HtmlTest, PlotsOnlyStepsWithASuccess) {
  EXPECT_THAT(FormatHtml(ReportWith("x")),
              AllOf(HasSubstr("<title>250/s: p99 12.3</title>"),
                    ContainsRegex("class=\"caption\"[^>]*>250/s<"),
                    Not(HasSubstr("<title>concurrency"))));
  EXPECT_THAT(FormatHtml({}), Not(HasSubstr("<svg")));
}

std::string Svg(bool logarithmic, const std::vector<Point>& points) {
  return ToSvg({"", "", "", logarithmic, {{"", 0, false, points}}});
}

TEST(PlotTest, PointsLieWhereTheAxesSay) {
  // The frame runs from (64, 310) to (496, 60).
  EXPECT_THAT(Svg(false, {{0, 0, ""}, {50, 2, ""}, {100, 8, ""}}),
              HasSubstr("64.0,310.0 280.0,247.5 496.0,60.0"));
  EXPECT_THAT(Svg(true, {{0, 1, ""}, {50, 100, ""}, {100, 9000, ""}}),
              HasSubstr("64.0,310.0 280.0,185.0 "));
}

TEST(PlotTest, ZeroLiesOnTheAxes) {
  for (const bool logarithmic : {false, true}) {
    EXPECT_THAT(Svg(logarithmic, {{0, 0, ""}}), HasSubstr("\"64.0,310.0 \""));
  }
}

}  // namespace
}  // namespace qconv::load
