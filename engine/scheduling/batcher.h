// Queues the requests for one device and runs them in batches.
//
// An idle device takes a request at once, and what arrives while it is busy
// forms the next batch. A higher priority goes first. Within a priority models
// take turns, a batch each. Within a model the oldest request goes first, with
// the later ones that share its plan. A short request that finds the device
// idle may run on the thread that brings it, which saves waking another.
//
// Under load, a device that has streams gives each a batch of its own, of a few
// requests of normal priority. Together they take the place of one batch.
//
// A device that preempts is idle for a priority while it runs only lower ones.
// On another, low priority leaves one of its concurrent batches to the rest.
//
// Under overload a plain queue would run only requests that are about to
// expire. So the measured latency of each model decides whether a request with
// a deadline may wait at all, and how large its batch may grow.

#ifndef QCONV_ENGINE_SCHEDULING_BATCHER_H_
#define QCONV_ENGINE_SCHEDULING_BATCHER_H_

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/device.h"
#include "engine/model/images.h"
#include "engine/model/plan.h"
#include "engine/options.h"
#include "engine/scheduling/stream_mode.h"
#include "engine/support/clock.h"
#include "engine/support/latency_estimate.h"
#include "engine/support/priority.h"
#include "engine/support/spin.h"

namespace qconv {

// Tells when nobody waits for a result any more.
struct Cancellation {
  // A request that has not started by then never does.
  Time deadline = Time::max();
  // Also stops a request that is running. May be null.
  const std::atomic<bool>* flag = nullptr;

  // DEADLINE_EXCEEDED, CANCELLED or OK.
  absl::Status Check(Time now) const;
};

struct RunStats {
  std::string device;
  std::string kernel;
  // In images.
  int64_t batch_size = 0;
  // True for one request of each batch.
  bool leads_batch = false;
  std::chrono::nanoseconds queue_time{0};
  std::chrono::nanoseconds compute_time{0};
  // Not OK if it ran on the host because an accelerator failed.
  absl::Status fallback_cause;
};

using RunCallback = absl::AnyInvocable<void(absl::StatusOr<RunStats>)>;

// What it points to must live until `done` is called.
struct Job {
  PreparedModel* model = nullptr;
  const Plan* plan = nullptr;
  // Of the model on this device. Only the batcher uses it.
  LatencyEstimate* estimate = nullptr;
  std::span<const Image> images;
  Cancellation cancellation;
  Priority priority = Priority::kNormal;
  // Whether Submit may hold its caller for about kMaxCallerTime.
  bool may_run_on_caller = false;
  // Called once, on any thread, with no lock held. It must not block.
  RunCallback done;
};

// Longer work is faster on a thread that has the model in its caches than on
// whichever received the call, and would keep that one from other calls.
inline constexpr std::chrono::microseconds kMaxCallerTime{300};

// The longest batch of a stream. A request that needs the whole device waits
// for the last one to end, while the other threads idle.
inline constexpr std::chrono::milliseconds kMaxStreamTime{100};

inline int64_t MaxBatchSize(const BatchOptions& options, const Device& device) {
  return options.max_size > 0 ? options.max_size : device.best_batch_size();
}

class Batcher {
 public:
  Batcher(const Device& device, const BatchOptions& options, Clock& clock);
  // Finishes the running batches and fails the queued jobs.
  ~Batcher();

  void Submit(Job job);

  // Fails the queued jobs that are cancelled or expired, which otherwise hold
  // their places until the device is free.
  void DropCancelled();

 private:
  struct QueuedJob {
    Job job;
    Time arrival;
    // Whether it found work ahead of it. One that did not is always tried.
    bool waits = false;
    bool suits_stream = false;
  };
  // A list, so that jobs move between queues and batches without allocation.
  using Jobs = std::list<QueuedJob>;

  // A running batch's place on the device.
  struct Slot {
    bool is_stream() const { return sharers > 1; }

    // How much of the whole device's time it has used, in `elapsed`.
    std::chrono::nanoseconds DeviceTime(
        std::chrono::nanoseconds elapsed) const {
      return (std::max(elapsed, paused) - paused) / sharers;
    }

    Priority priority = Priority::kNormal;
    // How many such slots take the place of one batch.
    int sharers = 1;
    int64_t jobs = 0;
    Time expected_end;
    // How long higher priorities have kept it waiting.
    std::chrono::nanoseconds paused{0};
  };

  struct Batch {
    Jobs jobs;
    std::list<Slot>::iterator slot = {};
  };

  struct Outcome {
    absl::StatusOr<std::string> kernel;
    int64_t image_count = 0;
    Time start;
    Time end;
  };

  // OK if there is room for `job`, and time for it to wait its turn.
  absl::Status Admit(const Job& job, Time now) const;
  // How long the device will be busy before it starts `job`.
  std::chrono::nanoseconds ExpectedWait(const Job& job, Time now) const;
  // How long `job` itself will take. Zero if nothing tells.
  std::chrono::nanoseconds ExpectedTime(const Job& job, Time now) const;
  // Whether `job` is small enough, and has the time, for one thread.
  bool SuitsStream(const Job& job, Time now) const;
  // The Slot::sharers of the next batch of `priority`.
  int SharersFor(Priority priority) const;
  // The jobs of normal priority that wait, and those with all that hold them
  // up.
  int64_t Waiting() const;
  int64_t Load() const;
  void NoteArrival(Priority priority, bool suits_stream, Time now);
  // Whether a running batch keeps one of `priority` waiting.
  bool HoldsUp(const Slot& slot, Priority priority) const;
  bool HasFreeSlot(Priority priority) const;
  // Whether there is a slot for the first queue.
  bool CanStartAQueue() const;
  // Whether a job of `priority` would start at once.
  bool IsIdleFor(Priority priority) const;
  bool RunsOnCaller(const Job& job, Time now) const;
  // Puts a queue last among those of its priority.
  void MoveToLastTurn(std::list<Jobs>::iterator queue);

  // Has one thread look at the queues again.
  void WakeOne();
  // Keeps a thread that has just answered awake, in case its caller sends more
  // at once. Its core still holds the model's code and some of its data.
  void Linger();
  void Dispatch();
  // Waits for jobs to run and a slot for them, or for `late` ones, which can no
  // longer meet their deadlines. Returns neither when it is time to stop.
  Batch TakeBatch(Jobs& late);
  // The next batch of `queue`, or none while it may still wait to fill.
  Jobs TakeIfReady(Jobs& queue, Time now) const;
  // Gives `jobs` a slot, of which one must be free.
  Batch Occupy(Jobs jobs, Priority priority, Time now);

  // Frees the slot, and then answers the jobs.
  void Run(Batch batch);
  // Answers and removes the jobs that nobody waits for, and runs the rest.
  Outcome Execute(Jobs& jobs, const Slot& slot);
  void Answer(Jobs& jobs, const Outcome& outcome) const;
  // Updates the estimates of a batch that has run.
  void Measure(const Jobs& batch, Time start, Time end, const Slot& slot);

  const std::string device_id_;
  const BatchOptions options_;
  const int64_t max_size_;
  const int concurrent_batches_;
  const bool preempts_;
  Clock& clock_;

  std::mutex mutex_;
  std::condition_variable changed_;
  // One for each model and priority with waiting jobs, in the order of their
  // turns.
  std::list<Jobs> queues_;
  std::list<Slot> slots_;
  // Of all models together, for one that has not run lately.
  LatencyEstimate any_model_;
  Cadence cadence_;
  StreamMode stream_mode_;
  // Up to when Slot::paused counts the running streams.
  Time streams_counted_until_;
  bool stopping_ = false;
  // Whether a thread is in Linger. It looks at the queues once this is cleared.
  std::atomic<bool> lingering_ = false;

  // Any of them takes any free slot.
  std::vector<std::thread> threads_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_SCHEDULING_BATCHER_H_
