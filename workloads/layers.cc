#include "workloads/layers.h"

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <span>
#include <sstream>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "workloads/csv.h"
#include "workloads/layers_csv.h"

namespace qconv {
namespace {

using Cells = std::vector<std::string>;

struct Column {
  std::string_view name;
  int LayerShape::* member;
  int min;
  int max;
};

// These keep the geometry within an int.
constexpr int kMaxSize = 1 << 20;
constexpr int kMaxWindow = 1 << 14;

constexpr Column kColumns[] = {
    {"height", &LayerShape::height, 1, kMaxSize},
    {"width", &LayerShape::width, 1, kMaxSize},
    {"in_channels", &LayerShape::in_channels, 1, kMaxSize},
    {"out_channels", &LayerShape::out_channels, 1, kMaxSize},
    {"kernel_h", &LayerShape::kernel_h, 1, kMaxWindow},
    {"kernel_w", &LayerShape::kernel_w, 1, kMaxWindow},
    {"stride", &LayerShape::stride, 1, kMaxWindow},
    {"pad", &LayerShape::pad, 0, kMaxWindow},
    {"dilation", &LayerShape::dilation, 1, kMaxWindow},
    {"groups", &LayerShape::groups, 1, kMaxSize},
    {"count", &LayerShape::count, 1, kMaxSize},
};

// Not positive if the kernel does not fit.
int OutputSize(const LayerShape& layer, int input, int kernel) {
  const int room = input + 2 * layer.pad - (kernel - 1) * layer.dilation - 1;
  return room < 0 ? 0 : room / layer.stride + 1;
}

// "In Channels" and "in-channels" both mean in_channels.
std::string ColumnName(std::string_view cell) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(cell),
                             {{" ", "_"}, {"-", "_"}});
}

bool IsHeader(const CsvRow& row) {
  return std::ranges::any_of(row.cells, [](const std::string& cell) {
    return ColumnName(cell) == "in_channels";
  });
}

// The header and the rows below it. The separator is the one that shows a
// header, and any title above that is left out.
absl::StatusOr<std::vector<CsvRow>> FindTable(std::string_view text) {
  absl::Status cause = absl::InvalidArgumentError(absl::StrCat(
      "no header: expected a line that names the columns network, ",
      absl::StrJoin(kColumns, ", ",
                    [](std::string* out, const Column& column) {
                      absl::StrAppend(out, column.name);
                    }),
      ", between commas, semicolons or tabs"));
  for (const char separator : {',', ';', '\t'}) {
    absl::StatusOr<std::vector<CsvRow>> rows = SplitCsv(text, separator);
    if (!rows.ok()) {
      cause = rows.status();
      continue;
    }
    rows->erase(rows->begin(), std::ranges::find_if(*rows, IsHeader));
    if (rows->empty()) continue;
    for (std::string& cell : rows->front().cells) cell = ColumnName(cell);
    return rows;
  }
  return cause;
}

absl::StatusOr<std::string_view> Cell(const Cells& header, const Cells& row,
                                      std::string_view column) {
  if (const auto count = std::ranges::count(header, column); count != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("the header has ", count == 0 ? "no" : "more than one",
                     " column ", Quoted(column)));
  }
  return row[std::ranges::find(header, column) - header.begin()];
}

// A column with decimals shows 56 as 56.0 or 56,00. Three zeros stay, and are
// refused: 1.000 is a thousand in some countries.
std::string_view WithoutDecimals(std::string_view number) {
  for (const std::string_view zeros : {".0", ",0", ".00", ",00"}) {
    if (absl::ConsumeSuffix(&number, zeros)) break;
  }
  return number;
}

// A spreadsheet pads every row to the width of its longest.
size_t Width(const Cells& cells) {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

absl::StatusOr<LayerShape> ParseRow(const Cells& header, const Cells& row) {
  if (row.size() < Width(header) || Width(row) > header.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("got ", Width(row), " values, expected ", Width(header)));
  }
  LayerShape layer;
  QCONV_ASSIGN_OR_RETURN(layer.network, Cell(header, row, "network"));
  if (layer.network.empty() ||
      std::ranges::any_of(layer.network, absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(
        absl::StrCat("network: got ", Quoted(layer.network),
                     ", expected a name on one line"));
  }
  for (const Column& column : kColumns) {
    QCONV_ASSIGN_OR_RETURN(const std::string_view text,
                           Cell(header, row, column.name));
    int& value = layer.*column.member;
    if (!absl::SimpleAtoi(WithoutDecimals(text), &value) ||
        value < column.min || value > column.max) {
      return absl::InvalidArgumentError(absl::StrCat(
          column.name, ": got ", Quoted(text), ", expected an integer from ",
          column.min, " to ", column.max, " in plain digits"));
    }
  }
  if (layer.in_channels % layer.groups != 0 ||
      layer.out_channels % layer.groups != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("groups: got ", layer.groups,
                     ", expected a divisor of both channel counts"));
  }
  if (layer.output_height() <= 0 || layer.output_width() <= 0) {
    return absl::InvalidArgumentError(
        "the kernel is larger than the padded input");
  }
  return layer;
}

}  // namespace

int LayerShape::output_height() const {
  return OutputSize(*this, height, kernel_h);
}

int LayerShape::output_width() const {
  return OutputSize(*this, width, kernel_w);
}

double LayerShape::operations() const {
  const int group_channels = in_channels / groups;
  return 2.0 * output_height() * output_width() * out_channels * kernel_h *
         kernel_w * group_channels;
}

std::string LayerShape::Name() const {
  std::string name = absl::StrCat(height, "x", width, "x", in_channels, "->",
                                  out_channels, " ", kernel_h, "x", kernel_w);
  if (stride != 1) absl::StrAppend(&name, " s", stride);
  if (dilation != 1) absl::StrAppend(&name, " d", dilation);
  if (groups != 1) absl::StrAppend(&name, " g", groups);
  return name;
}

std::string LayerShape::Line() const {
  std::string line = network;
  for (const Column& column : kColumns) {
    absl::StrAppend(&line, "\t", this->*column.member);
  }
  return line;
}

absl::StatusOr<std::vector<LayerShape>> ParseLayers(std::string_view csv) {
  QCONV_ASSIGN_OR_RETURN(const std::vector<CsvRow> rows, FindTable(csv));
  std::vector<LayerShape> layers;
  for (const auto& [line, cells] : std::span(rows).subspan(1)) {
    absl::StatusOr<LayerShape> layer = ParseRow(rows.front().cells, cells);
    if (!layer.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", line, ": ", layer.status().message()));
    }
    layers.push_back(*std::move(layer));
  }
  if (layers.empty()) {
    return absl::InvalidArgumentError(
        "no layers: expected a header line, then one layer a line");
  }
  return layers;
}

absl::StatusOr<std::vector<LayerShape>> ReadLayers(const std::string& path) {
  const std::ifstream file(path);
  if (!file) return absl::ErrnoToStatus(errno, path);
  std::ostringstream text;
  text << file.rdbuf();
  absl::StatusOr<std::vector<LayerShape>> layers = ParseLayers(text.view());
  if (layers.ok()) return layers;
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": ", layers.status().message()));
}

std::vector<LayerShape> BuiltInLayers() {
  return ParseLayers(kLayersCsv).value();
}

}  // namespace qconv
