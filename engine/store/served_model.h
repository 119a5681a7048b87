// A checked model and its packed forms.

#ifndef QCONV_ENGINE_STORE_SERVED_MODEL_H_
#define QCONV_ENGINE_STORE_SERVED_MODEL_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "engine/device.h"
#include "engine/model/model.h"
#include "engine/support/clock.h"
#include "engine/support/latency_estimate.h"
#include "engine/support/quota.h"

namespace qconv {

// How long a device that failed to pack a model is not offered it again. Memory
// may have come free by then.
inline constexpr std::chrono::seconds kRefusalTime{60};

// The runs of one model so far. Times are sums over requests.
struct RunTotals {
  std::atomic<int64_t> successes = 0;
  std::atomic<int64_t> failures = 0;
  std::atomic<int64_t> images = 0;
  std::atomic<int64_t> batches = 0;
  std::atomic<int64_t> success_nanoseconds = 0;
  std::atomic<int64_t> failure_nanoseconds = 0;
  std::atomic<int64_t> queue_nanoseconds = 0;
  std::atomic<int64_t> compute_nanoseconds = 0;
  std::atomic<int64_t> last_run_unix_milliseconds = 0;
};

// Thread-safe. Requests share it, so it may outlive its place in a store.
class ServedModel {
 public:
  ServedModel(std::string id, Model model)
      : id_(std::move(id)),
        model_(std::make_shared<const Model>(std::move(model))) {}

  const std::string& id() const { return id_; }
  const std::shared_ptr<const Model>& model() const { return model_; }
  RunTotals& totals() { return totals_; }

  // Null until it has been packed for `device`.
  PreparedModel* prepared(const Device& device) const {
    const std::lock_guard lock(mutex_);
    const auto found = prepared_.find(&device);
    return found == prepared_.end() ? nullptr : found->second.get();
  }

  // The device's batcher guards it.
  LatencyEstimate& estimate(const Device& device) {
    const std::lock_guard lock(mutex_);
    return estimates_[&device];
  }

  // While no cache counts the model's memory, `quota` does. Null is for when
  // one does.
  void CountAgainst(Quota* quota) const {
    const int64_t size = SizeBytes();
    const std::lock_guard lock(mutex_);
    uncached_ =
        quota == nullptr ? nullptr : std::make_unique<Reservation>(*quota);
    if (uncached_ != nullptr) uncached_->Resize(size);
  }

  int64_t uncached_bytes() const {
    const std::lock_guard lock(mutex_);
    return uncached_ == nullptr ? 0 : uncached_->held();
  }

  // The first for each device stays.
  void AddPrepared(const Device& device, std::unique_ptr<PreparedModel> model) {
    const std::lock_guard lock(mutex_);
    prepared_.try_emplace(&device, std::move(model));
    refusals_.erase(&device);
  }

  // True for one caller, until that calls EndPacking.
  bool BeginPacking(const Device& device) {
    const std::lock_guard lock(mutex_);
    return packing_.insert(&device).second;
  }
  void EndPacking(const Device& device) {
    const std::lock_guard lock(mutex_);
    packing_.erase(&device);
  }

  // Why `device` has lately failed to pack it, or OK.
  absl::Status Refusal(const Device& device, Time now) const {
    const std::lock_guard lock(mutex_);
    const auto found = refusals_.find(&device);
    if (found == refusals_.end()) return absl::OkStatus();
    const auto& [cause, time] = found->second;
    return now - time < kRefusalTime ? cause : absl::OkStatus();
  }

  void AddRefusal(const Device& device, absl::Status cause, Time now) {
    const std::lock_guard lock(mutex_);
    refusals_[&device] = {std::move(cause), now};
  }

  // Senders are the callers that have sent the whole model, by the numbers that
  // the server gives them.
  void AddSender(int sender) {
    const std::lock_guard lock(mutex_);
    senders_.insert(sender);
  }

  bool HasSender(int sender) const {
    const std::lock_guard lock(mutex_);
    return senders_.contains(sender);
  }

  int64_t SizeBytes() const {
    const std::lock_guard lock(mutex_);
    int64_t size = model_->size_bytes;
    for (const auto& [device, model] : prepared_) size += model->size_bytes();
    return size;
  }

 private:
  const std::string id_;
  const std::shared_ptr<const Model> model_;
  RunTotals totals_;
  mutable std::mutex mutex_;
  std::map<const Device*, std::unique_ptr<PreparedModel>> prepared_;
  std::map<const Device*, std::pair<absl::Status, Time>> refusals_;
  std::set<const Device*> packing_;
  std::set<int> senders_;
  std::map<const Device*, LatencyEstimate> estimates_;
  mutable std::unique_ptr<Reservation> uncached_;
};

using ModelHandle = std::shared_ptr<ServedModel>;

}  // namespace qconv

#endif  // QCONV_ENGINE_STORE_SERVED_MODEL_H_
