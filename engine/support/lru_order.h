// Decides what leaves a cache that is bounded in bytes.

#ifndef QCONV_ENGINE_SUPPORT_LRU_ORDER_H_
#define QCONV_ENGINE_SUPPORT_LRU_ORDER_H_

#include <cstdint>
#include <list>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace qconv {

// Not thread-safe.
class LruOrder {
 public:
  explicit LruOrder(int64_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  int64_t capacity_bytes() const { return capacity_bytes_; }
  int64_t used_bytes() const { return used_bytes_; }

  // Adds or resizes `key` as the most recently used, and returns the keys that
  // must leave. One that exceeds the whole capacity displaces only itself.
  std::vector<std::string> Put(const std::string& key, int64_t size_bytes) {
    Remove(key);
    if (size_bytes > capacity_bytes_) return {key};
    std::vector<std::string> evicted = ShrinkTo(capacity_bytes_ - size_bytes);
    order_.push_front({key, size_bytes});
    positions_.emplace(key, order_.begin());
    used_bytes_ += size_bytes;
    return evicted;
  }

  // Returns the keys that must leave.
  std::vector<std::string> SetCapacity(int64_t capacity_bytes) {
    capacity_bytes_ = capacity_bytes;
    return ShrinkTo(capacity_bytes);
  }

  void Touch(const std::string& key) {
    const auto found = positions_.find(key);
    if (found == positions_.end()) return;
    order_.splice(order_.begin(), order_, found->second);
  }

  void Remove(const std::string& key) {
    const auto found = positions_.find(key);
    if (found == positions_.end()) return;
    used_bytes_ -= found->second->size_bytes;
    order_.erase(found->second);
    positions_.erase(found);
  }

 private:
  struct Item {
    std::string key;
    int64_t size_bytes;
  };

  std::vector<std::string> ShrinkTo(int64_t size_bytes) {
    std::vector<std::string> evicted;
    while (used_bytes_ > size_bytes) {
      Remove(evicted.emplace_back(order_.back().key));
    }
    return evicted;
  }

  int64_t capacity_bytes_;
  int64_t used_bytes_ = 0;
  // The most recently used first.
  std::list<Item> order_;
  std::unordered_map<std::string, std::list<Item>::iterator> positions_;
};

// What a cache spends on an entry beside its value: keys and container nodes.
inline constexpr int64_t kCacheEntryBytes = 1024;

}  // namespace qconv

#endif  // QCONV_ENGINE_SUPPORT_LRU_ORDER_H_
