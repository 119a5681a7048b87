// Joins asynchronous steps that run at the same time.

#ifndef QCONV_CLIENT_INTERNAL_GATHER_H_
#define QCONV_CLIENT_INTERNAL_GATHER_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace qconv::client_internal {

// Takes the result of an asynchronous step, exactly once.
template <typename Result>
using Then = absl::AnyInvocable<void(Result) &&>;

// Calls `start(item, then)` for each of `items`, and gives `done` the results
// in their order. `done` runs only after the last `start` has returned.
template <typename Result, typename Item, typename Start>
void Gather(const std::vector<Item>& items, const Start& start,
            Then<std::vector<Result>> done) {
  struct Steps {
    std::vector<Result> results;
    Then<std::vector<Result>> done;
    std::atomic<size_t> left;

    void Release() {
      if (--left == 0) std::exchange(done, nullptr)(std::move(results));
    }
  };
  const auto steps = std::make_shared<Steps>(std::vector<Result>(items.size()),
                                             std::move(done), items.size() + 1);
  for (size_t i = 0; i < items.size(); ++i) {
    start(items[i], [steps, i](Result result) {
      steps->results[i] = std::move(result);
      steps->Release();
    });
  }
  steps->Release();
}

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_GATHER_H_
