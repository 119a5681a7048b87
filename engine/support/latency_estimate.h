// How long a device has lately taken for one image of one plan.

#ifndef QCONV_ENGINE_SUPPORT_LATENCY_ESTIMATE_H_
#define QCONV_ENGINE_SUPPORT_LATENCY_ESTIMATE_H_

#include <algorithm>
#include <array>
#include <chrono>

#include "engine/support/clock.h"

namespace qconv {

// The median of the last three batches, so that neither a cold start nor one
// stall has requests refused. Not thread-safe.
class LatencyEstimate {
 public:
  // Requests that are refused bring no new samples, so an estimate that is too
  // slow has to lapse.
  static constexpr std::chrono::seconds kLifetime{5};

  // Zero until there are two recent samples.
  std::chrono::nanoseconds PerImage(Time now) const {
    if (now >= expiry_) return {};
    const auto [a, b, c] = samples_;
    return std::clamp(c, std::min(a, b), std::max(a, b));
  }

  // Of a batch that ran from `start` to `end`.
  void Add(std::chrono::nanoseconds per_image, Time start, Time end) {
    if (start >= expiry_) samples_ = {};
    samples_ = {samples_[1], samples_[2], per_image};
    expiry_ = end + kLifetime;
  }

 private:
  std::array<std::chrono::nanoseconds, 3> samples_{};
  Time expiry_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_SUPPORT_LATENCY_ESTIMATE_H_
