// How long a device has lately taken for an image, by the image's work.

#ifndef QCONV_ENGINE_SUPPORT_LATENCY_ESTIMATE_H_
#define QCONV_ENGINE_SUPPORT_LATENCY_ESTIMATE_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <map>

#include "engine/support/clock.h"

namespace qconv {

// A small image takes longer for each unit of its work than a large one. So it
// keeps a rate for each power of two of work: the median of the last three
// batches, so that neither a cold start nor one stall has requests refused.
// Not thread-safe.
class LatencyEstimate {
 public:
  // Requests that are refused bring no new samples, so a rate that is too slow
  // has to lapse.
  static constexpr std::chrono::seconds kLifetime{5};

  // Zero until there are two recent samples of a larger or a similar `work`.
  std::chrono::nanoseconds PerImage(int64_t work, Time now) const;

  // Of a batch that ran from `start` to `end`.
  void Add(int64_t work, std::chrono::nanoseconds per_image, Time start,
           Time end);

 private:
  struct Rate {
    // Zero if it is unknown.
    double At(Time now) const;

    // In nanoseconds for a unit of work.
    std::array<double, 3> samples{};
    Time expiry;
  };

  // By the bits in the work.
  std::map<int, Rate> rates_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_SUPPORT_LATENCY_ESTIMATE_H_
