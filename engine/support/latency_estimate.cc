#include "engine/support/latency_estimate.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace qconv {

namespace {

// Below a work by more than so many bits, a rate says too little of it.
constexpr int kMostBitsBelow = 3;
// Sums of many estimates must still fit the clock.
constexpr double kLongestNanoseconds = 1e14;

int BitsOf(int64_t work) { return std::bit_width(static_cast<uint64_t>(work)); }

}  // namespace

double LatencyEstimate::Rate::At(Time now) const {
  const auto [a, b, c] = samples;
  return now < expiry ? std::clamp(c, std::min(a, b), std::max(a, b)) : 0;
}

std::chrono::nanoseconds LatencyEstimate::PerImage(int64_t work,
                                                   Time now) const {
  const int bits = BitsOf(work);
  double rate = 0;
  // Its own rate, or else the nearest above, or else the nearest below.
  for (auto known = rates_.lower_bound(bits - kMostBitsBelow);
       known != rates_.end(); ++known) {
    const double candidate = known->second.At(now);
    if (candidate == 0) continue;
    rate = candidate;
    if (known->first >= bits) break;
  }
  return std::chrono::nanoseconds(std::llround(
      std::min(rate * static_cast<double>(work), kLongestNanoseconds)));
}

void LatencyEstimate::Add(int64_t work, std::chrono::nanoseconds per_image,
                          Time start, Time end) {
  auto& [samples, expiry] = rates_[BitsOf(work)];
  if (start >= expiry) samples = {};
  samples = {
      samples[1], samples[2],
      static_cast<double>(per_image.count()) / static_cast<double>(work)};
  expiry = end + kLifetime;
}

}  // namespace qconv
