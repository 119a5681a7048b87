#include "engine/tensor/compare.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "kernels/layers/types.h"
#include "kernels/reference/elements.h"

namespace qconv {

absl::Status CompareElements(DataType type, std::span<const uint8_t> expected,
                             std::span<const uint8_t> actual,
                             double tolerance) {
  if (actual.size() != expected.size()) {
    return absl::DataLossError(
        absl::StrFormat("the output has %d bytes; expected %d", actual.size(),
                        expected.size()));
  }
  // This is much faster than mismatch, which matters under load.
  if (std::ranges::equal(actual, expected)) return absl::OkStatus();
  if (!IsFloat(type)) {
    const auto [got, want] = std::ranges::mismatch(actual, expected);
    return absl::DataLossError(
        absl::StrFormat("byte %d of %d is %#04x; expected %#04x",
                        got - actual.begin(), actual.size(), *got, *want));
  }
  double error = 0;
  double norm = 0;
  const int64_t count = std::ssize(expected) / ElementBytes(type);
  for (int64_t i = 0; i < count; ++i) {
    const double want = reference::LoadNumber(type, expected.data(), i);
    const double got = reference::LoadNumber(type, actual.data(), i);
    if (tolerance > 0 && std::isfinite(want) && std::isfinite(got)) {
      error += (got - want) * (got - want);
      norm += want * want;
    } else if (std::isnan(want)
                   ? !std::isnan(got)
                   : got != want || std::signbit(got) != std::signbit(want)) {
      return absl::DataLossError(absl::StrFormat(
          "element %d of %d is %.9g; expected %.9g", i, count, got, want));
    }
  }
  if (error <= tolerance * tolerance * norm) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("the relative error is %g; expected at most %g",
                      std::sqrt(error / norm), tolerance));
}

}  // namespace qconv
