#include "client/load/generator.h"

#include <algorithm>
#include <condition_variable>
#include <ctime>
#include <deque>
#include <mutex>

namespace qconv::load {
namespace {

using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr std::chrono::milliseconds kProgressPeriod(100);
// For gRPC to end a call that is past its deadline.
constexpr std::chrono::seconds kGrace(1);

class Generator {
 public:
  Generator(Sender& sender, const StepOptions& options,
            const OnProgress& on_progress)
      : sender_(sender), options_(options), on_progress_(on_progress) {}

  Step Run() {
    const std::clock_t first_tick = std::clock();
    Step step;
    if (options_.rate > 0) {
      step.set_rate(options_.rate);
      step.set_unsent(OpenLoop());
    } else {
      step.set_concurrency(options_.max_in_flight);
      ClosedLoop();
    }
    const Clock::time_point sending_end = Clock::now();
    if (!Await([this] { return in_flight_ == 0; }, GiveUpTime())) {
      sender_.Cancel();
    }

    const std::scoped_lock lock(mutex_);
    step.set_seconds(
        Seconds(std::max(last_reply_, sending_end) - start_).count());
    step.set_client_cores(static_cast<double>(std::clock() - first_tick) /
                          CLOCKS_PER_SEC /
                          Seconds(Clock::now() - start_).count());
    tally_.Summarize(step);
    return step;
  }

 private:
  void ClosedLoop() {
    freed_.assign(options_.max_in_flight, start_);
    while (sent_ < options_.requests && AwaitRoom() && Clock::now() < end_) {
      Clock::time_point due;
      {
        const std::scoped_lock lock(mutex_);
        due = freed_.front();
        freed_.pop_front();
      }
      Send(due, Clock::now());
    }
  }

  // Returns how many requests it was too late for.
  int64_t OpenLoop() {
    Schedule schedule(options_.arrivals, options_.rate, options_.seed);
    while (sent_ < options_.requests) {
      const Clock::time_point due =
          start_ +
          std::chrono::round<Clock::duration>(Seconds(schedule.Next()));
      Await([this] { return stopped_; }, std::min(due, end_));
      if (due > end_) break;
      // One that is due just before the end may leave just after it.
      const bool can_send = AwaitRoom() && Clock::now() < end_ + kGrace;
      if (stopped_) break;
      if (!can_send) {
        const auto later =
            static_cast<int64_t>(options_.rate * Seconds(end_ - due).count());
        return std::min(1 + later, options_.requests - sent_);
      }
      // Counting from `due` charges a stall to every request that it delays.
      Send(due, due);
    }
    return 0;
  }

  // The latency and the timeout count from `origin`.
  void Send(Clock::time_point due, Clock::time_point origin) {
    const double lag_ms = Milliseconds(Clock::now() - due).count();
    {
      const std::scoped_lock lock(mutex_);
      ++in_flight_;
    }
    ++sent_;
    last_deadline_ = origin + options_.timeout;
    sender_.Send(
        last_deadline_, [this, origin, lag_ms](Clock::time_point arrival,
                                               const Outcome& outcome) {
          const std::scoped_lock lock(mutex_);
          double latency_ms = Milliseconds(arrival - origin).count();
          // A closed loop counts from when the request left.
          if (options_.rate == 0) latency_ms -= outcome.thread_wait_ms;
          tally_.Add(outcome, latency_ms, lag_ms + outcome.thread_wait_ms);
          last_reply_ = std::max(last_reply_, arrival);
          if (options_.rate == 0) freed_.push_back(arrival);
          const bool was_full = in_flight_-- == options_.max_in_flight;
          // Under the lock, as the generator may be destroyed once it is free.
          if (was_full || in_flight_ == 0) changed_.notify_one();
        });
  }

  // By then only a stream, whose requests have no deadlines of their own, can
  // still be silent.
  Clock::time_point GiveUpTime() const { return last_deadline_ + kGrace; }

  bool AwaitRoom() {
    const auto ready = [this] {
      return stopped_ || in_flight_ < options_.max_in_flight;
    };
    return Await(ready, std::min(GiveUpTime(), end_ + kGrace)) && !stopped_;
  }

  // Reports progress until `ready` holds, or returns false at `limit`.
  template <typename Predicate>
  bool Await(const Predicate& ready, Clock::time_point limit) {
    std::unique_lock lock(mutex_);
    while (true) {
      const Clock::time_point now = Clock::now();
      if (now >= next_report_) {
        next_report_ = now + kProgressPeriod;
        const Progress progress = ProgressAt(now);
        lock.unlock();
        if (!on_progress_(progress)) stopped_ = true;
        lock.lock();
      }
      if (ready()) return true;
      if (now >= limit) return false;
      changed_.wait_until(lock, std::min(limit, next_report_));
    }
  }

  Progress ProgressAt(Clock::time_point now) const {
    const Seconds elapsed = now - start_;
    const double by_count = static_cast<double>(sent_) / options_.requests;
    return {.fraction = std::clamp(elapsed / options_.duration, by_count, 1.0),
            .seconds = elapsed.count(),
            .succeeded = tally_.succeeded(),
            .failed = tally_.failed() + tally_.wrong()};
  }

  Sender& sender_;
  const StepOptions& options_;
  const OnProgress& on_progress_;
  const Clock::time_point start_ = Clock::now();
  const Clock::time_point end_ = start_ + options_.duration;

  // Only the sending thread uses these.
  Clock::time_point next_report_ = start_;
  Clock::time_point last_deadline_ = start_;
  int64_t sent_ = 0;
  bool stopped_ = false;

  // Guards the rest.
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t in_flight_ = 0;
  // When each unused place of a closed loop became free.
  std::deque<Clock::time_point> freed_;
  Clock::time_point last_reply_ = start_;
  Tally tally_;
};

}  // namespace

Step Generate(Sender& sender, const StepOptions& options,
              const OnProgress& on_progress) {
  return Generator(sender, options, on_progress).Run();
}

}  // namespace qconv::load
