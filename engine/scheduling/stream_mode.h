// Decides when a device's threads take requests of their own, as streams.
//
// A batch ends when its slowest thread does, and a request that just misses it
// waits for all of it. Streams have no such meetings, but each of their
// requests takes as long as on one thread. So they are for loads that keep
// nearly every thread busy. Not thread-safe.

#ifndef QCONV_ENGINE_SCHEDULING_STREAM_MODE_H_
#define QCONV_ENGINE_SCHEDULING_STREAM_MODE_H_

#include <algorithm>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "engine/device.h"
#include "engine/support/clock.h"

namespace qconv {

// A `load` counts the requests that run or wait.
class StreamMode {
 public:
  explicit StreamMode(int streams) : streams_(streams) {}

  int streams() const { return streams_; }
  // While it is on, every waiting request suits a stream.
  bool is_on() const { return is_on_; }

  // Of a request that suits a stream. `all_suit` says so of those that wait.
  void NoteArrival(Time now, int64_t load, absl::FunctionRef<bool()> all_suit) {
    last_arrival_ = now;
    // It stays on for a lower load than turns it on, as each change leaves
    // threads idle.
    is_on_ = is_on_ ? 2 * load > streams_
                    : FillsStreams(load, streams_) && all_suit();
  }

  // For a request that needs the whole device. Streams would drain before each
  // of its model's turns.
  void TurnOff() { is_on_ = false; }

  // Of a stream that ran from `start` to `end`. The last few requests of a
  // burst are sooner done by all the threads.
  void NoteEnd(Time start, Time end, int64_t waiting) {
    const bool more_come = last_arrival_ >= start + (end - start) / 2;
    is_on_ &= more_come || FillsStreams(waiting, streams_);
  }

  // How many requests a stream takes at once, so that none is left without.
  int64_t RequestsEach(int64_t load) const {
    return std::max<int64_t>(load / streams_, 1);
  }

 private:
  int streams_;
  bool is_on_ = false;
  Time last_arrival_ = Time::min();
};

}  // namespace qconv

#endif  // QCONV_ENGINE_SCHEDULING_STREAM_MODE_H_
