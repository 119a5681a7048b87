// Plans by model and input size, bounded in bytes. Requests that get the same
// plan from here can share a batch.

#ifndef QCONV_ENGINE_STORE_PLAN_CACHE_H_
#define QCONV_ENGINE_STORE_PLAN_CACHE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "engine/model/plan.h"
#include "engine/store/served_model.h"
#include "engine/support/lru_order.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"

namespace qconv {

// Thread-safe.
class PlanCache {
 public:
  PlanCache(int64_t capacity_bytes, const Limits& limits)
      : limits_(limits), order_(capacity_bytes) {}

  // `inputs` have passed BindInputs.
  absl::StatusOr<std::shared_ptr<const Plan>> Get(
      const ServedModel& model, std::span<const TensorView> inputs);

  int64_t used_bytes() const {
    const std::lock_guard lock(mutex_);
    return order_.used_bytes();
  }

 private:
  const Limits limits_;
  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Plan>> plans_;
  LruOrder order_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_STORE_PLAN_CACHE_H_
