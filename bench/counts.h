// A flag that lists positive numbers, such as --batch=1,16.

#ifndef QCONV_BENCH_COUNTS_H_
#define QCONV_BENCH_COUNTS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace qconv::bench {

inline absl::StatusOr<std::vector<int>> ParseCounts(
    std::string_view flag, const std::vector<std::string>& texts) {
  if (texts.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("--", flag, " is empty"));
  }
  std::vector<int> counts;
  for (const std::string& text : texts) {
    if (!absl::SimpleAtoi(text, &counts.emplace_back()) || counts.back() < 1) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--", flag, ": got ", Quoted(text), ", expected a positive number"));
    }
  }
  return counts;
}

}  // namespace qconv::bench

#endif  // QCONV_BENCH_COUNTS_H_
