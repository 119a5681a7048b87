// The likeliest classes of a classifier.

#ifndef QCONV_BASE_TOP_INDICES_H_
#define QCONV_BASE_TOP_INDICES_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

namespace qconv {

// The indices of the `count` largest scores, largest first. Of equal ones the
// earlier comes first, and NaN comes last.
template <typename Score>
std::vector<size_t> TopIndices(std::span<const Score> scores, size_t count) {
  const auto precedes = [scores](size_t a, size_t b) {
    if (scores[a] > scores[b]) return true;
    if (scores[a] < scores[b]) return false;
    const auto is_nan = [scores](size_t index) {
      return std::isnan(static_cast<float>(scores[index]));
    };
    return std::pair(is_nan(a), a) < std::pair(is_nan(b), b);
  };
  std::vector<size_t> top(std::min(count, scores.size()));
  std::ranges::partial_sort_copy(std::views::iota(size_t{0}, scores.size()),
                                 top, precedes);
  return top;
}

}  // namespace qconv

#endif  // QCONV_BASE_TOP_INDICES_H_
