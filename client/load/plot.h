// Line plots as SVG, for a page that has the styles of page.html.

#ifndef QCONV_CLIENT_LOAD_PLOT_H_
#define QCONV_CLIENT_LOAD_PLOT_H_

#include <string>
#include <string_view>
#include <vector>

namespace qconv::load {

struct Point {
  double x = 0;
  double y = 0;
  // Shown under the pointer.
  std::string label;
  // Shown above the point. May be empty.
  std::string caption = {};
};

struct Series {
  std::string name;
  // Series of one color share the first one's entry in the legend.
  int color = 0;
  bool dashed = false;
  std::vector<Point> points;
};

struct Plot {
  std::string title;
  std::string x_label;
  std::string y_label;
  // Otherwise the axis starts at 0, as x always does.
  bool logarithmic_y = false;
  std::vector<Series> series;
};

// Empty if the plot has no points.
std::string ToSvg(const Plot& plot);

// For the content of an element or a quoted attribute.
std::string EscapeHtml(std::string_view text);

}  // namespace qconv::load

#endif  // QCONV_CLIENT_LOAD_PLOT_H_
