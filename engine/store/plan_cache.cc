#include "engine/store/plan_cache.h"

#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace qconv {
namespace {

// The id stands for the content, and the content fixes every input's rank.
std::string PlanKey(const ServedModel& model,
                    std::span<const TensorView> inputs) {
  std::string key = model.id();
  for (const TensorView& input : inputs) {
    for (size_t axis = 1; axis < input.info.shape.size(); ++axis) {
      absl::StrAppend(&key, ",", input.info.shape[axis]);
    }
  }
  return key;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Plan>> PlanCache::Get(
    const ServedModel& model, std::span<const TensorView> inputs) {
  const std::string key = PlanKey(model, inputs);
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = plans_.find(key); found != plans_.end()) {
      order_.Touch(key);
      return found->second;
    }
  }
  QCONV_ASSIGN_OR_RETURN(Plan made,
                         Plan::Create(*model.model(), inputs, limits_));
  // The key is held three times.
  const int64_t size_bytes =
      made.SizeBytes() + 3 * std::ssize(key) + kCacheEntryBytes;
  auto plan = std::make_shared<const Plan>(std::move(made));

  const std::lock_guard lock(mutex_);
  // If another thread was first, share its plan and so its batch.
  plan = plans_.try_emplace(key, plan).first->second;
  for (const std::string& evicted : order_.Put(key, size_bytes)) {
    plans_.erase(evicted);
  }
  return plan;
}

}  // namespace qconv
