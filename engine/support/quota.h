// Admission: a shared allowance, of requests or of bytes.

#ifndef QCONV_ENGINE_SUPPORT_QUOTA_H_
#define QCONV_ENGINE_SUPPORT_QUOTA_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "engine/support/overload.h"
#include "engine/support/priority.h"

namespace qconv {

// Thread-safe.
class Quota {
 public:
  // `unit` follows the capacity in errors: "requests in progress".
  Quota(int64_t capacity, std::string unit)
      : capacity_(capacity), unit_(std::move(unit)) {}

  int64_t capacity() const { return capacity_; }
  int64_t used() const { return used_; }
  // How often it has had no room.
  int64_t refusals() const { return refusals_; }

 private:
  friend class Reservation;

  const int64_t capacity_;
  const std::string unit_;
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> refusals_ = 0;
};

// One request's part of a quota. Not thread-safe.
class Reservation {
 public:
  // `shared` is what the same request holds through other reservations.
  explicit Reservation(Quota& quota, int64_t shared = 0)
      : quota_(quota), shared_(shared) {}
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() { Release(); }

  // Takes `amount` more, or fails as overload if the quota would then be fuller
  // than `priority` may make it. The only holder may pass the capacity:
  // overload promises that a retry can succeed.
  absl::Status Grow(int64_t amount, Priority priority = Priority::kHigh) {
    const int64_t limit = ShareOf(quota_.capacity_, priority);
    int64_t used = quota_.used_.load();
    do {
      if (used > held_ + shared_ && amount > limit - used) {
        ++quota_.refusals_;
        return OverloadError(
            absl::StrCat("its limit is ", limit, " ", quota_.unit_,
                         limit < quota_.capacity_ ? " at this priority" : ""));
      }
    } while (!quota_.used_.compare_exchange_weak(used, used + amount));
    held_ += amount;
    return absl::OkStatus();
  }

  int64_t held() const { return held_; }

  // For memory that exists already, and so cannot be refused.
  void Resize(int64_t amount) {
    quota_.used_ += amount - std::exchange(held_, amount);
  }
  void Release() { Resize(0); }

 private:
  Quota& quota_;
  const int64_t shared_;
  int64_t held_ = 0;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_SUPPORT_QUOTA_H_
