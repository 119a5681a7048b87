// Keeps a flood of failures from becoming a flood of log lines.

#ifndef QCONV_SERVER_MONITORING_LOG_THROTTLE_H_
#define QCONV_SERVER_MONITORING_LOG_THROTTLE_H_

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "engine/support/clock.h"

namespace qconv::server {

// Thread-safe.
class LogThrottle {
 public:
  static constexpr int kLinesPerSecond = 10;

  // If a line may be written, how many were held back since the last one.
  std::optional<int64_t> Admit(Time now) {
    const std::lock_guard lock(mutex_);
    if (now >= second_end_) {
      second_end_ = now + std::chrono::seconds(1);
      written_ = 0;
    }
    if (written_ == kLinesPerSecond) {
      ++held_back_;
      return std::nullopt;
    }
    ++written_;
    return std::exchange(held_back_, 0);
  }

 private:
  std::mutex mutex_;
  Time second_end_ = Time::min();
  int written_ = 0;
  int64_t held_back_ = 0;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_MONITORING_LOG_THROTTLE_H_
