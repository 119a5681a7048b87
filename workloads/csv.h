// Tables of text, as spreadsheets save them.

#ifndef QCONV_WORKLOADS_CSV_H_
#define QCONV_WORKLOADS_CSV_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace qconv {

struct CsvRow {
  // Where it starts, from 1.
  int line = 0;
  // Without their quotes, or the spaces around them.
  std::vector<std::string> cells;
};

// Splits UTF-8 text by RFC 4180, with any line ends. Empty rows are left out.
absl::StatusOr<std::vector<CsvRow>> SplitCsv(std::string_view text,
                                             char separator);

}  // namespace qconv

#endif  // QCONV_WORKLOADS_CSV_H_
