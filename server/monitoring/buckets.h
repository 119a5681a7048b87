// How the metrics divide what they count.

#ifndef QCONV_SERVER_MONITORING_BUCKETS_H_
#define QCONV_SERVER_MONITORING_BUCKETS_H_

#include <chrono>
#include <cstddef>
#include <vector>

#include "absl/status/status.h"

namespace qconv::server {

inline constexpr size_t kStatusCodeCount =
    static_cast<size_t>(absl::StatusCode::kUnauthenticated) + 1;

inline double Seconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double>(duration).count();
}

inline std::vector<double> TimeBuckets() {
  return {10e-6, 25e-6, 50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3, 5e-3, 0.01,
          0.025, 0.05,  0.1,   0.25,   0.5,    1,      2.5,  5,      10};
}

inline std::vector<double> BatchBuckets() {
  return {1, 2, 4, 8, 16, 32, 64, 128, 256};
}

}  // namespace qconv::server

#endif  // QCONV_SERVER_MONITORING_BUCKETS_H_
