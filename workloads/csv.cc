#include "workloads/csv.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/byte_order_mark.h"

namespace qconv {
namespace {

// Moves a quoted text, whose opening quote is gone, from `rest` to `cell`.
// False if it is never closed.
bool TakeQuoted(std::string_view& rest, std::string& cell) {
  for (size_t end = rest.find('"'); end != std::string_view::npos;
       end = rest.find('"')) {
    cell += rest.substr(0, end);
    rest.remove_prefix(end + 1);
    if (!absl::ConsumePrefix(&rest, "\"")) return true;
    cell += '"';
  }
  return false;
}

}  // namespace

absl::StatusOr<std::vector<CsvRow>> SplitCsv(std::string_view text,
                                             char separator) {
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError(
        "got UTF-16 or a binary file, expected text: save it as \"CSV UTF-8\"");
  }
  absl::ConsumePrefix(&text, kByteOrderMark);
  const std::string lines =
      absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}) + "\n";
  std::vector<CsvRow> rows;
  int line = 1;
  CsvRow row = {.line = line, .cells = {}};
  std::string cell;
  for (std::string_view rest = lines; !rest.empty();) {
    const char next = rest.front();
    rest.remove_prefix(1);
    if (next == '"' && absl::StripAsciiWhitespace(cell).empty()) {
      if (!TakeQuoted(rest, cell)) {
        return absl::InvalidArgumentError(
            absl::StrCat("line ", line, ": a quote is never closed"));
      }
      line += static_cast<int>(std::ranges::count(cell, '\n'));
    } else if (next == separator || next == '\n') {
      row.cells.emplace_back(absl::StripAsciiWhitespace(cell));
      cell.clear();
    } else {
      cell += next;
    }
    if (next != '\n') continue;
    if (!std::ranges::all_of(row.cells, &std::string::empty)) {
      rows.push_back(std::move(row));
    }
    row = {.line = ++line, .cells = {}};
  }
  return rows;
}

}  // namespace qconv
