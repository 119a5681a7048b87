// Keeps what a device derives from a plan, for the sizes that it has lately
// run.

#ifndef QCONV_ENGINE_MODEL_SIZE_CACHE_H_
#define QCONV_ENGINE_MODEL_SIZE_CACHE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"

namespace qconv {

// Thread-safe.
template <typename Value>
class SizeCache {
 public:
  static constexpr size_t kMaxEntries = 64;

  // `variant` is whatever else the value depends on, such as the batch. `make`
  // returns a Value, and is called if there is none yet.
  template <typename Make>
  std::shared_ptr<const Value> Get(const Model& model, const Plan& plan,
                                   int64_t variant, Make make) {
    Key key = {variant};
    for (const int input : model.inputs) {
      key.insert(key.end(),
                 {plan.shapes[input].height, plan.shapes[input].width});
    }
    const std::lock_guard lock(mutex_);
    if (const auto found = entries_.find(key); found != entries_.end())
      return found->second;
    if (entries_.size() == kMaxEntries) entries_.clear();
    return entries_[key] = std::make_shared<const Value>(make());
  }

  void Clear() {
    const std::lock_guard lock(mutex_);
    entries_.clear();
  }

 private:
  using Key = absl::InlinedVector<int64_t, 3>;

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const Value>> entries_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_SIZE_CACHE_H_
