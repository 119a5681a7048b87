// Admission: a shared allowance, of requests or of bytes.

#ifndef QCONV_SERVER_ADMISSION_QUOTA_H_
#define QCONV_SERVER_ADMISSION_QUOTA_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "engine/support/overload.h"
#include "engine/support/priority.h"

namespace qconv::server {

// Thread-safe.
class Quota {
 public:
  // `unit` follows the capacity in errors: "requests in progress".
  Quota(int64_t capacity, std::string unit)
      : capacity_(capacity), unit_(std::move(unit)) {}

  int64_t used() const { return used_; }

 private:
  friend class Reservation;

  const int64_t capacity_;
  const std::string unit_;
  std::atomic<int64_t> used_ = 0;
};

// One request's part of a quota. Not thread-safe.
class Reservation {
 public:
  explicit Reservation(Quota& quota) : quota_(quota) {}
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
      if (used != held_ && amount > limit - used) {
        return OverloadError(
            absl::StrCat("its limit is ", limit, " ", quota_.unit_,
                         limit < quota_.capacity_ ? " at this priority" : ""));
      }
    } while (!quota_.used_.compare_exchange_weak(used, used + amount));
    held_ += amount;
    return absl::OkStatus();
  }

  void Release() { quota_.used_ -= std::exchange(held_, 0); }

 private:
  Quota& quota_;
  int64_t held_ = 0;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_ADMISSION_QUOTA_H_
