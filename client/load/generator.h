// Closed and open loops. One thread times the requests, and replies only record
// themselves.

#ifndef QCONV_CLIENT_LOAD_GENERATOR_H_
#define QCONV_CLIENT_LOAD_GENERATOR_H_

#include <chrono>
#include <cstdint>
#include <functional>

#include "absl/functional/any_invocable.h"
#include "client/load/rates.h"
#include "client/load/tally.h"

namespace qconv::load {

using Clock = std::chrono::steady_clock;

// What a generator drives. It is called from one thread.
class Sender {
 public:
  // Called once, on any thread, with the time at which the reply came.
  using Done = absl::AnyInvocable<void(Clock::time_point, const Outcome&) &&>;

  virtual ~Sender() = default;

  // Starts the next request and returns at once.
  virtual void Send(Clock::time_point deadline, Done done) = 0;

  // Cancels the requests in flight and waits for their callbacks.
  virtual void Cancel() = 0;
};

struct StepOptions {
  // Requests a second for an open loop, or 0 for a closed one.
  double rate = 0;
  Arrivals arrivals = Arrivals::kPoisson;
  uint64_t seed = 1;
  // A closed loop keeps this many in flight. An open one waits when it has.
  int64_t max_in_flight = 1;
  // Sending ends at the first of these two.
  int64_t requests = 1'000'000'000;
  Clock::duration duration = std::chrono::seconds(10);
  // Of each request.
  Clock::duration timeout = std::chrono::seconds(10);
};

struct Progress {
  // Of the step, from 0 to 1.
  double fraction = 0;
  double seconds = 0;
  int64_t succeeded = 0;
  // Wrong replies included.
  int64_t failed = 0;
};

// Called ten times a second. Returning false ends the sending early.
using OnProgress = std::function<bool(const Progress&)>;

// Returns once every request has ended, or been cancelled for outliving its
// timeout.
Step Generate(Sender& sender, const StepOptions& options,
              const OnProgress& on_progress);

}  // namespace qconv::load

#endif  // QCONV_CLIENT_LOAD_GENERATOR_H_
