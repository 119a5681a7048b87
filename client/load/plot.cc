#include "client/load/plot.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace qconv::load {
namespace {

// The frame, within a picture of 520 by 360.
constexpr double kLeft = 64;
constexpr double kRight = 496;
constexpr double kTop = 60;
constexpr double kBottom = 310;

// Runs from its first tick to its last.
struct Axis {
  // From 0 to 1.
  double Position(double value) const {
    if (!logarithmic) return value / ticks.back();
    return std::log(std::max(value / ticks.front(), 1.0)) /
           std::log(ticks.back() / ticks.front());
  }

  bool logarithmic = false;
  std::vector<double> ticks;
};

// 1, 2 or 5 times a power of ten, by its rank among such numbers. 0 gives 1.
double RoundNumber(int rank) {
  constexpr double kDigits[] = {1, 2, 5};
  const int exponent = static_cast<int>(std::floor(rank / 3.0));
  return kDigits[rank - 3 * exponent] * std::pow(10.0, exponent);
}

// That of the highest round number up to `value`, or of 0.001.
int RankOf(double value) {
  int rank = -9;
  while (RoundNumber(rank + 1) <= value) ++rank;
  return rank;
}

Axis LinearAxis(double max) {
  const double step = RoundNumber(RankOf(max / 3));
  Axis axis = {.ticks = {0, step}};
  while (axis.ticks.back() < max) {
    axis.ticks.push_back(step * std::ssize(axis.ticks));
  }
  return axis;
}

Axis LogarithmicAxis(double min, double max) {
  constexpr int kMaxFineTicks = 10;
  int rank = RankOf(min);
  const int last = RankOf(max) + 1;
  const int stride = last - rank < kMaxFineTicks ? 1 : 3;
  while (rank % stride != 0) --rank;
  Axis axis = {.logarithmic = true, .ticks = {}};
  for (; rank < last + stride; rank += stride) {
    axis.ticks.push_back(RoundNumber(rank));
  }
  return axis;
}

class Drawing {
 public:
  Drawing(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

  std::string Draw(const Plot& plot) {
    svg_ = R"(<svg viewBox="0 0 520 360" role="img">)";
    Text("heading", kLeft, 20, plot.title);
    DrawAxes(plot);
    DrawLegend(plot);
    for (const Series& series : plot.series) DrawSeries(series);
    return svg_ + "</svg>\n";
  }

 private:
  double X(double x) const { return kLeft + (kRight - kLeft) * x_.Position(x); }
  double Y(double y) const {
    return kBottom - (kBottom - kTop) * y_.Position(y);
  }

  void Text(std::string_view style, double x, double y, std::string_view text) {
    absl::StrAppendFormat(&svg_,
                          R"(<text class="%s" x="%.1f" y="%.1f">%s</text>)",
                          style, x, y, EscapeHtml(text));
  }

  void DrawAxes(const Plot& plot) {
    for (const double tick : x_.ticks) {
      absl::StrAppendFormat(&svg_, R"(<path class="grid" d="M%.1f %gV%g"/>)",
                            X(tick), kTop, kBottom);
      Text("middle", X(tick), kBottom + 18, absl::StrFormat("%.9g", tick));
    }
    for (const double tick : y_.ticks) {
      absl::StrAppendFormat(&svg_, R"(<path class="grid" d="M%g %.1fH%g"/>)",
                            kLeft, Y(tick), kRight);
      Text("end", kLeft - 8, Y(tick) + 4, absl::StrFormat("%.9g", tick));
    }
    Text("middle", (kLeft + kRight) / 2, kBottom + 40, plot.x_label);
    svg_ += R"svg(<g transform="rotate(-90)">)svg";
    Text("middle", -(kTop + kBottom) / 2, 14, plot.y_label);
    svg_ += "</g>";
  }

  void DrawLegend(const Plot& plot) {
    constexpr double kLetterWidth = 7.5;
    double x = kLeft;
    std::set<int> colors;
    for (const Series& series : plot.series) {
      if (series.points.empty() || !colors.insert(series.color).second)
        continue;
      absl::StrAppendFormat(
          &svg_, R"(<circle class="color%d" cx="%.1f" cy="40" r="4"/>)",
          series.color, x + 4);
      Text("start", x + 13, 44, series.name);
      x += 28 + kLetterWidth * std::ssize(series.name);
    }
  }

  void DrawSeries(const Series& series) {
    absl::StrAppendFormat(&svg_, R"(<g class="color%d%s"><polyline points=")",
                          series.color, series.dashed ? " dashed" : "");
    for (const Point& point : series.points) {
      absl::StrAppendFormat(&svg_, "%.1f,%.1f ", X(point.x), Y(point.y));
    }
    svg_ += R"("/>)";
    for (const Point& point : series.points) {
      absl::StrAppendFormat(
          &svg_,
          R"(<circle cx="%.1f" cy="%.1f" r="3"><title>%s</title></circle>)",
          X(point.x), Y(point.y), EscapeHtml(point.label));
    }
    svg_ += "</g>\n";
    for (const Point& point : series.points) {
      if (point.caption.empty()) continue;
      Text("caption", X(point.x), Y(point.y) - 7, point.caption);
    }
  }

  const Axis x_;
  const Axis y_;
  std::string svg_;
};

}  // namespace

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"},
                                    {"<", "&lt;"},
                                    {">", "&gt;"},
                                    {"\"", "&quot;"},
                                    {"'", "&#39;"}});
}

std::string ToSvg(const Plot& plot) {
  double max_x = 0;
  double min_y = std::numeric_limits<double>::infinity();
  double max_y = 0;
  for (const Series& series : plot.series) {
    for (const Point& point : series.points) {
      max_x = std::max(max_x, point.x);
      min_y = std::min(min_y, point.y);
      max_y = std::max(max_y, point.y);
    }
  }
  if (min_y > max_y) return "";
  return Drawing(LinearAxis(max_x), plot.logarithmic_y
                                        ? LogarithmicAxis(min_y, max_y)
                                        : LinearAxis(max_y))
      .Draw(plot);
}

}  // namespace qconv::load
