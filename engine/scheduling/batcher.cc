#include "engine/scheduling/batcher.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "engine/support/overload.h"

namespace qconv {
namespace {

// Moves the elements that `selects` from `from` to the end of `to`, in order.
template <typename List, typename Predicate>
void MoveIf(List& from, List& to, Predicate selects) {
  for (auto next = from.begin(); next != from.end();) {
    const auto element = next++;
    if (selects(*element)) to.splice(to.end(), from, element);
  }
}

std::chrono::nanoseconds TimeBy(const LatencyEstimate& estimate, const Job& job,
                                Time now) {
  return estimate.PerImage(job.plan->work, now) * std::ssize(job.images);
}

// Leaves room for an estimate that varies, and for the reply to travel.
std::chrono::nanoseconds WithMargin(std::chrono::nanoseconds time) {
  return time + time / 2;
}

absl::Status LateError() {
  return OverloadError("the request would miss its deadline in the queue");
}

}  // namespace

absl::Status Cancellation::Check(Time now) const {
  if (now >= deadline) {
    return absl::DeadlineExceededError("the request's deadline has passed");
  }
  if (flag != nullptr && flag->load()) {
    return absl::CancelledError("the request was cancelled");
  }
  return absl::OkStatus();
}

Batcher::Batcher(const Device& device, const BatchOptions& options,
                 Clock& clock)
    : device_id_(device.info().id),
      options_(options),
      max_size_(MaxBatchSize(options, device)),
      concurrent_batches_(device.concurrent_batches()),
      preempts_(device.preempts()),
      clock_(clock),
      stream_mode_(options.delay.count() > 0 ? 1 : device.streams()) {
  // A device starts its next batch while the replies of earlier ones are sent,
  // which can take longer. A small host would do both on the same cores.
  const DeviceInfo& info = device.info();
  const int host_threads = info.parallelism < 4 ? 1 : 2;
  const int threads =
      std::max(concurrent_batches_ * (info.is_accelerator ? 4 : host_threads),
               stream_mode_.streams()) +
      (preempts_ ? kPriorityCount - 1 : 0);
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this] { Dispatch(); });
  }
}

Batcher::~Batcher() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  for (Jobs& queue : queues_) {
    for (QueuedJob& queued : queue) {
      queued.job.done(absl::UnavailableError("the server is shutting down"));
    }
  }
}

void Batcher::Submit(Job job) {
  std::unique_lock lock(mutex_);
  const Time now = clock_.Now();
  // First, since the mode decides what the job will wait for.
  const StreamMode earlier_mode = stream_mode_;
  const bool suits_stream = SuitsStream(job, now);
  NoteArrival(job.priority, suits_stream, now);
  if (absl::Status admitted = Admit(job, now); !admitted.ok()) {
    stream_mode_ = earlier_mode;
    lock.unlock();
    return job.done(std::move(admitted));
  }
  if (RunsOnCaller(job, now)) {
    // Nothing may pause a caller's thread.
    const Priority priority = preempts_ ? Priority::kHigh : job.priority;
    Jobs alone;
    alone.push_back({std::move(job), now});
    Batch batch = Occupy(std::move(alone), priority, now);
    lock.unlock();
    return Run(std::move(batch));
  }
  const bool waits = !IsIdleFor(job.priority);
  auto queue = std::ranges::find_if(queues_, [&job](const Jobs& jobs) {
    const Job& first = jobs.front().job;
    return first.model == job.model && first.priority == job.priority;
  });
  if (queue == queues_.end()) queue = queues_.emplace(queues_.end());
  queue->push_back({std::move(job), now, waits, suits_stream});
  if (queue->size() == 1) MoveToLastTurn(queue);
  // Otherwise whoever frees a slot sees to it.
  const bool can_start = CanStartAQueue();
  lock.unlock();
  if (can_start) WakeOne();
}

void Batcher::DropCancelled() {
  const Time now = clock_.Now();
  Jobs dropped;
  {
    const std::lock_guard lock(mutex_);
    for (Jobs& queue : queues_) {
      MoveIf(queue, dropped, [now](const QueuedJob& queued) {
        return !queued.job.cancellation.Check(now).ok();
      });
    }
    queues_.remove_if([](const Jobs& queue) { return queue.empty(); });
  }
  if (dropped.empty()) return;
  // A job that waited behind one of these may have a full batch of its own.
  WakeOne();
  for (QueuedJob& queued : dropped) {
    queued.job.done(queued.job.cancellation.Check(now));
  }
}

absl::Status Batcher::Admit(const Job& job, Time now) const {
  int64_t waiting = 0;
  for (const Jobs& queue : queues_) {
    if (queue.front().job.model == job.model) waiting += std::ssize(queue);
  }
  if (waiting >= ShareOf(options_.max_queued_requests, job.priority)) {
    return OverloadError(
        absl::StrCat(waiting, " requests wait for this model"));
  }
  if (absl::Status status = job.cancellation.Check(now); !status.ok()) {
    return status;
  }
  const Time deadline = job.cancellation.deadline;
  if (deadline == Time::max() || IsIdleFor(job.priority))
    return absl::OkStatus();
  const Time end =
      now + WithMargin(ExpectedWait(job, now)) + ExpectedTime(job, now);
  return end > deadline ? LateError() : absl::OkStatus();
}

std::chrono::nanoseconds Batcher::ExpectedWait(const Job& job, Time now) const {
  std::chrono::nanoseconds work{0};
  // Anything but another stream waits for the last of the streams.
  std::chrono::nanoseconds last_stream{0};
  for (const Slot& slot : slots_) {
    if (!HoldsUp(slot, job.priority)) continue;
    const auto left = std::max(slot.expected_end + slot.paused, now) - now;
    if (slot.sharers > SharersFor(job.priority)) {
      last_stream = std::max(last_stream, left);
    } else {
      work += left / slot.sharers;
    }
  }
  int64_t images_ahead = 0;
  for (const Jobs& queue : queues_) {
    const Job& first = queue.front().job;
    if (first.model != job.model || first.priority != job.priority) continue;
    for (const QueuedJob& queued : queue) {
      images_ahead += std::ssize(queued.job.images);
    }
  }
  // Each model of its priority gets as many turns as its own.
  const int64_t images_each = RoundUp(images_ahead + 1, max_size_);
  for (const Jobs& queue : queues_) {
    const Priority priority = queue.front().job.priority;
    if (priority < job.priority) break;
    int64_t images = 0;
    for (const QueuedJob& queued : queue) {
      if (priority == job.priority && images >= images_each) break;
      images += std::ssize(queued.job.images);
      work += ExpectedTime(queued.job, now);
    }
  }
  return last_stream + work / concurrent_batches_;
}

std::chrono::nanoseconds Batcher::ExpectedTime(const Job& job, Time now) const {
  const std::chrono::nanoseconds own = TimeBy(*job.estimate, job, now);
  // Too long a guess would keep a model from ever being tried.
  return own.count() > 0 ? own : TimeBy(any_model_, job, now) / 2;
}

bool Batcher::SuitsStream(const Job& job, Time now) const {
  const int streams = stream_mode_.streams();
  if (streams == 1 || job.priority != Priority::kNormal ||
      std::ssize(job.images) > CeilDiv(max_size_, streams) ||
      WantsTimes(job.images) || !job.model->SuitsStreams(*job.plan)) {
    return false;
  }
  // Zero while the estimate is unknown.
  const std::chrono::nanoseconds time =
      TimeBy(*job.estimate, job, now) * streams;
  // With one bound, work that is near it would start and end streams by turns.
  const auto most = stream_mode_.is_on() ? kMaxStreamTime : kMaxStreamTime / 2;
  if (time.count() == 0 || time > most) return false;
  const Time deadline = job.cancellation.deadline;
  return deadline == Time::max() ||
         now + WithMargin(ExpectedWait(job, now) + time) <= deadline;
}

int Batcher::SharersFor(Priority priority) const {
  return priority == Priority::kNormal && stream_mode_.is_on()
             ? stream_mode_.streams()
             : 1;
}

int64_t Batcher::Waiting() const {
  int64_t jobs = 0;
  for (const Jobs& queue : queues_) {
    if (queue.front().job.priority == Priority::kNormal)
      jobs += std::ssize(queue);
  }
  return jobs;
}

int64_t Batcher::Load() const {
  int64_t jobs = Waiting();
  for (const Slot& slot : slots_) {
    if (HoldsUp(slot, Priority::kNormal)) jobs += slot.jobs;
  }
  return jobs;
}

void Batcher::NoteArrival(Priority priority, bool suits_stream, Time now) {
  if (priority != Priority::kNormal) return;
  if (!suits_stream) return stream_mode_.TurnOff();
  stream_mode_.NoteArrival(now, Load() + 1, [this] {
    return std::ranges::all_of(queues_, [](const Jobs& queue) {
      return queue.front().job.priority != Priority::kNormal ||
             std::ranges::all_of(queue, &QueuedJob::suits_stream);
    });
  });
}

bool Batcher::HoldsUp(const Slot& slot, Priority priority) const {
  return !preempts_ || slot.priority >= priority;
}

bool Batcher::HasFreeSlot(Priority priority) const {
  const bool leaves_one = priority == Priority::kLow && concurrent_batches_ > 1;
  // In slots of the kind that it would get.
  const int sharers = SharersFor(priority);
  int64_t taken = 0;
  for (const Slot& slot : slots_) {
    if (HoldsUp(slot, priority)) taken += slot.is_stream() ? 1 : sharers;
  }
  return taken < int64_t{concurrent_batches_ - (leaves_one ? 1 : 0)} * sharers;
}

bool Batcher::CanStartAQueue() const {
  return !queues_.empty() && HasFreeSlot(queues_.front().front().job.priority);
}

bool Batcher::IsIdleFor(Priority priority) const {
  return (queues_.empty() || queues_.front().front().job.priority < priority) &&
         HasFreeSlot(priority);
}

bool Batcher::RunsOnCaller(const Job& job, Time now) const {
  if (!job.may_run_on_caller || options_.delay.count() > 0 ||
      SharersFor(job.priority) > 1 || !IsIdleFor(job.priority)) {
    return false;
  }
  // Zero while the estimate is unknown.
  const std::chrono::nanoseconds time = TimeBy(*job.estimate, job, now);
  return time.count() > 0 && time <= kMaxCallerTime;
}

void Batcher::MoveToLastTurn(std::list<Jobs>::iterator queue) {
  const Priority priority = queue->front().job.priority;
  const auto lower =
      std::ranges::find_if(queues_, [priority](const Jobs& jobs) {
        return jobs.front().job.priority < priority;
      });
  queues_.splice(lower, queues_, queue);
}

void Batcher::WakeOne() {
  if (!lingering_.exchange(false)) changed_.notify_one();
}

void Batcher::Linger() {
  std::unique_lock lock(mutex_);
  const std::chrono::nanoseconds time = cadence_.spin_time();
  if (time.count() == 0 || CanStartAQueue() || lingering_.exchange(true))
    return;
  lock.unlock();
  if (!SpinUntil(time, [this] { return !lingering_; })) lingering_ = false;
}

void Batcher::Dispatch() {
  while (true) {
    Jobs late;
    Batch batch = TakeBatch(late);
    if (batch.jobs.empty() && late.empty()) return;
    for (QueuedJob& queued : late) {
      const absl::Status status = queued.job.cancellation.Check(clock_.Now());
      queued.job.done(status.ok() ? LateError() : status);
    }
    if (batch.jobs.empty()) continue;
    Run(std::move(batch));
    Linger();
  }
}

Batcher::Batch Batcher::TakeBatch(Jobs& late) {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const Time now = clock_.Now();
    // In every queue, since one of a low priority may not get a turn.
    for (Jobs& queue : queues_) {
      MoveIf(queue, late, [this, now](const QueuedJob& queued) {
        const Time deadline = queued.job.cancellation.deadline;
        return queued.waits && deadline != Time::max() &&
               now + ExpectedTime(queued.job, now) *
                           SharersFor(queued.job.priority) >
                   deadline;
      });
    }
    queues_.remove_if([](const Jobs& queue) { return queue.empty(); });
    if (!late.empty()) return {};
    if (!CanStartAQueue()) {
      changed_.wait(lock);
      continue;
    }

    Time oldest = Time::max();
    for (auto queue = queues_.begin(); queue != queues_.end(); ++queue) {
      const Priority priority = queue->front().job.priority;
      if (!HasFreeSlot(priority)) break;
      oldest = std::min(oldest, queue->front().arrival);
      Jobs jobs = TakeIfReady(*queue, now);
      if (jobs.empty()) continue;
      if (queue->empty()) {
        queues_.erase(queue);
      } else {
        MoveToLastTurn(queue);
      }
      Batch batch = Occupy(std::move(jobs), priority, now);
      if (CanStartAQueue()) WakeOne();
      return batch;
    }
    clock_.WaitUntil(changed_, lock, oldest + options_.delay);
  }
  return {};
}

Batcher::Jobs Batcher::TakeIfReady(Jobs& queue, Time now) const {
  const Plan* const plan = queue.front().job.plan;
  if (now - queue.front().arrival < options_.delay) {
    int64_t waiting = 0;
    for (const QueuedJob& queued : queue) {
      if (queued.job.plan == plan) waiting += std::ssize(queued.job.images);
    }
    if (waiting < max_size_) return {};
  }
  Jobs batch;
  const int sharers = SharersFor(queue.front().job.priority);
  int64_t room = CeilDiv(max_size_, sharers);
  const int64_t most_jobs =
      sharers > 1 ? stream_mode_.RequestsEach(Load()) : std::ssize(queue);
  // Its members finish together, so the earliest deadline bounds it.
  Time deadline = Time::max();
  std::chrono::nanoseconds time{0};
  MoveIf(queue, batch, [&](const QueuedJob& queued) {
    const Job& job = queued.job;
    const int64_t size = std::ssize(job.images);
    if (job.plan != plan || std::ssize(batch) == most_jobs ||
        (size > room && !batch.empty())) {
      return false;
    }
    deadline = std::min(deadline, job.cancellation.deadline);
    time += ExpectedTime(job, now) * sharers;
    if (!batch.empty() && time.count() > 0 &&
        (now + WithMargin(time) > deadline ||
         (sharers > 1 && time > kMaxStreamTime))) {
      return false;
    }
    room -= size;
    return true;
  });
  return batch;
}

Batcher::Batch Batcher::Occupy(Jobs jobs, Priority priority, Time now) {
  cadence_.Begin(now);
  if (std::ranges::none_of(slots_, &Slot::is_stream))
    streams_counted_until_ = now;
  Slot slot = {.priority = priority,
               .sharers = SharersFor(priority),
               .jobs = std::ssize(jobs),
               .expected_end = now};
  for (const QueuedJob& queued : jobs)
    slot.expected_end += ExpectedTime(queued.job, now) * slot.sharers;
  return {std::move(jobs), slots_.insert(slots_.end(), slot)};
}

void Batcher::Run(Batch batch) {
  Jobs& jobs = batch.jobs;
  const Slot& slot = *batch.slot;
  Outcome outcome = Execute(jobs, slot);
  if (!outcome.kernel.ok() && jobs.size() > 1) {
    // The cause may be one member, or their number.
    while (jobs.size() > 1) {
      Jobs alone;
      alone.splice(alone.end(), jobs, jobs.begin());
      Answer(alone, Execute(alone, slot));
    }
    outcome = Execute(jobs, slot);
  }
  // Before the answers, so that a client's next request finds the slot free.
  std::unique_lock lock(mutex_);
  const Time now = clock_.Now();
  const bool is_stream = slot.is_stream();
  // Lower work pauses for as long as any stream runs.
  const std::chrono::nanoseconds held =
      is_stream ? now - std::exchange(streams_counted_until_, now)
                : slot.DeviceTime(outcome.end - outcome.start);
  for (Slot& other : slots_) {
    if (!HoldsUp(other, slot.priority)) other.paused += held;
  }
  if (is_stream) stream_mode_.NoteEnd(outcome.start, outcome.end, Waiting());
  slots_.erase(batch.slot);
  cadence_.End(now);
  // A stream takes its next batch itself: another thread would have no core.
  const bool hands_over = !is_stream && !queues_.empty();
  lock.unlock();
  if (hands_over) WakeOne();
  Answer(jobs, outcome);
}

Batcher::Outcome Batcher::Execute(Jobs& jobs, const Slot& slot) {
  const Time start = clock_.Now();
  jobs.remove_if([start](QueuedJob& queued) {
    absl::Status status = queued.job.cancellation.Check(start);
    if (status.ok()) return false;
    queued.job.done(std::move(status));
    return true;
  });
  if (jobs.empty()) return {.kernel = std::string()};

  std::vector<Image> images;
  absl::StatusOr<std::string> kernel = UnlessOutOfMemory([&] {
    for (const QueuedJob& queued : jobs)
      images.insert(images.end(), queued.job.images.begin(),
                    queued.job.images.end());
    for (Image& image : images) image.priority = slot.priority;
    const Job& first = jobs.front().job;
    return slot.is_stream() ? first.model->ExecuteAsStream(*first.plan, images)
                            : first.model->Execute(*first.plan, images);
  });
  const Time end = clock_.Now();
  if (kernel.ok()) {
    const std::lock_guard lock(mutex_);
    Measure(jobs, start, end, slot);
  }
  return {std::move(kernel), std::ssize(images), start, end};
}

void Batcher::Answer(Jobs& jobs, const Outcome& outcome) const {
  const auto& [kernel, image_count, start, end] = outcome;
  bool first = true;
  for (QueuedJob& queued : jobs) {
    Job& job = queued.job;
    // The device may have left a cancelled job's outputs unfinished.
    absl::Status status =
        Cancellation{.flag = job.cancellation.flag}.Check(end);
    status.Update(kernel.status());
    if (!status.ok()) {
      job.done(std::move(status));
      continue;
    }
    job.done(RunStats{.device = device_id_,
                      .kernel = *kernel,
                      .batch_size = image_count,
                      .leads_batch = std::exchange(first, false),
                      .queue_time = start - queued.arrival,
                      .compute_time = end - start});
  }
}

void Batcher::Measure(const Jobs& batch, Time start, Time end,
                      const Slot& slot) {
  int64_t images = 0;
  int64_t finished = 0;
  for (const QueuedJob& queued : batch) {
    const std::atomic<bool>* const flag = queued.job.cancellation.flag;
    images += std::ssize(queued.job.images);
    if (flag == nullptr || !*flag) finished += std::ssize(queued.job.images);
  }
  LatencyEstimate& estimate = *batch.front().job.estimate;
  const int64_t work = batch.front().job.plan->work;
  // How much of the cancelled work was done is unknown. Such a batch must count
  // all the same, and as slow, or batches too large ever to end in time would
  // stay so.
  std::chrono::nanoseconds per_image =
      slot.DeviceTime(end - start) / std::max(finished, CeilDiv(images, 4));
  if (finished < images)
    per_image = std::max(per_image, estimate.PerImage(work, start));
  estimate.Add(work, per_image, start, end);
  any_model_.Add(work, per_image, start, end);
}

}  // namespace qconv
