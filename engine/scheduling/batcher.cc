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

std::chrono::nanoseconds ExpectedTime(const Job& job, Time now) {
  return job.estimate->PerImage(now) * std::ssize(job.images);
}

// Leaves room for a estimate that varies, and for the reply to travel.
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
      clock_(clock),
      busy_until_(device.concurrent_batches()) {
  // A device starts its next batch while the replies of earlier ones are sent,
  // which can take longer. A small host would do both on the same cores.
  const DeviceInfo& info = device.info();
  const int host_threads = info.parallelism < 4 ? 1 : 2;
  const int threads =
      device.concurrent_batches() * (info.is_accelerator ? 4 : host_threads);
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
  if (absl::Status admitted = Admit(job, now); !admitted.ok()) {
    lock.unlock();
    return job.done(std::move(admitted));
  }
  if (RunsOnCaller(job, now)) {
    Jobs alone;
    alone.push_back({std::move(job), now});
    Batch batch = Occupy(std::move(alone), now);
    lock.unlock();
    return Run(std::move(batch));
  }
  const bool waits = !IsIdle();
  auto queue = std::ranges::find_if(queues_, [&job](const Jobs& jobs) {
    const Job& first = jobs.front().job;
    return first.model == job.model && first.priority == job.priority;
  });
  if (queue == queues_.end()) queue = queues_.emplace(queues_.end());
  queue->push_back({std::move(job), now, waits});
  if (queue->size() == 1) MoveToLastTurn(queue);
  // Otherwise whoever frees a slot sees to it.
  const bool can_start = HasFreeSlot();
  lock.unlock();
  if (can_start) changed_.notify_one();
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
  changed_.notify_one();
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
  if (deadline == Time::max() || IsIdle()) return absl::OkStatus();
  const Time end =
      now + WithMargin(ExpectedWait(job, now)) + ExpectedTime(job, now);
  return end > deadline ? LateError() : absl::OkStatus();
}

std::chrono::nanoseconds Batcher::ExpectedWait(const Job& job, Time now) const {
  std::chrono::nanoseconds work{0};
  for (const std::optional<Time>& end : busy_until_) {
    work += std::max(end.value_or(now), now) - now;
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
  return work / std::ssize(busy_until_);
}

bool Batcher::HasFreeSlot() const {
  return std::ranges::any_of(busy_until_,
                             [](const auto& end) { return !end.has_value(); });
}

bool Batcher::IsIdle() const { return queues_.empty() && HasFreeSlot(); }

bool Batcher::RunsOnCaller(const Job& job, Time now) const {
  if (!job.may_run_on_caller || options_.delay.count() > 0 || !IsIdle()) {
    return false;
  }
  // Zero while the estimate is unknown.
  const std::chrono::nanoseconds time = ExpectedTime(job, now);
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

void Batcher::Dispatch() {
  while (true) {
    Jobs late;
    Batch batch = TakeBatch(late);
    if (batch.jobs.empty() && late.empty()) return;
    for (QueuedJob& queued : late) {
      const absl::Status status = queued.job.cancellation.Check(clock_.Now());
      queued.job.done(status.ok() ? LateError() : status);
    }
    if (!batch.jobs.empty()) Run(std::move(batch));
  }
}

Batcher::Batch Batcher::TakeBatch(Jobs& late) {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (!HasFreeSlot()) {
      changed_.wait(lock);
      continue;
    }
    const Time now = clock_.Now();
    // In every queue, since one of a low priority may not get a turn.
    for (Jobs& queue : queues_) {
      MoveIf(queue, late, [now](const QueuedJob& queued) {
        const Time deadline = queued.job.cancellation.deadline;
        return queued.waits && deadline != Time::max() &&
               now + ExpectedTime(queued.job, now) > deadline;
      });
    }
    queues_.remove_if([](const Jobs& queue) { return queue.empty(); });
    if (!late.empty()) return {};

    Time oldest = Time::max();
    for (auto queue = queues_.begin(); queue != queues_.end(); ++queue) {
      oldest = std::min(oldest, queue->front().arrival);
      Jobs jobs = TakeIfReady(*queue, now);
      if (jobs.empty()) continue;
      if (queue->empty()) {
        queues_.erase(queue);
      } else {
        MoveToLastTurn(queue);
      }
      Batch batch = Occupy(std::move(jobs), now);
      if (!queues_.empty() && HasFreeSlot()) changed_.notify_one();
      return batch;
    }
    if (queues_.empty()) {
      changed_.wait(lock);
    } else {
      clock_.WaitUntil(changed_, lock, oldest + options_.delay);
    }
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
  int64_t room = max_size_;
  // Its members finish together, so the earliest deadline bounds it.
  Time deadline = Time::max();
  std::chrono::nanoseconds time{0};
  MoveIf(queue, batch, [&](const QueuedJob& queued) {
    const Job& job = queued.job;
    const int64_t size = std::ssize(job.images);
    if (job.plan != plan || (size > room && !batch.empty())) return false;
    deadline = std::min(deadline, job.cancellation.deadline);
    time += ExpectedTime(job, now);
    if (!batch.empty() && time.count() > 0 &&
        now + WithMargin(time) > deadline) {
      return false;
    }
    room -= size;
    return true;
  });
  return batch;
}

Batcher::Batch Batcher::Occupy(Jobs jobs, Time now) {
  Time end = now;
  for (const QueuedJob& queued : jobs) end += ExpectedTime(queued.job, now);
  int slot = 0;
  while (busy_until_[slot].has_value()) ++slot;
  busy_until_[slot] = end;
  return {std::move(jobs), slot};
}

void Batcher::Run(Batch batch) {
  Jobs& jobs = batch.jobs;
  Outcome outcome = Execute(jobs);
  if (!outcome.kernel.ok() && jobs.size() > 1) {
    // The cause may be one member, or their number.
    while (jobs.size() > 1) {
      Jobs alone;
      alone.splice(alone.end(), jobs, jobs.begin());
      Answer(alone, Execute(alone));
    }
    outcome = Execute(jobs);
  }
  // Before the answers, so that a client's next request finds the slot free.
  std::unique_lock lock(mutex_);
  busy_until_[batch.slot].reset();
  const bool waiting = !queues_.empty();
  lock.unlock();
  if (waiting) changed_.notify_one();
  Answer(jobs, outcome);
}

Batcher::Outcome Batcher::Execute(Jobs& jobs) {
  const Time start = clock_.Now();
  std::vector<Image> images;
  jobs.remove_if([&](QueuedJob& queued) {
    Job& job = queued.job;
    if (absl::Status status = job.cancellation.Check(start); !status.ok()) {
      job.done(std::move(status));
      return true;
    }
    images.insert(images.end(), job.images.begin(), job.images.end());
    return false;
  });
  if (jobs.empty()) return {.kernel = std::string()};

  const Job& first = jobs.front().job;
  absl::StatusOr<std::string> kernel =
      first.model->Execute(*first.plan, images);
  const Time end = clock_.Now();
  if (kernel.ok()) {
    const std::lock_guard lock(mutex_);
    Measure(jobs, start, end);
  }
  return {std::move(kernel), std::ssize(images), start, end};
}

void Batcher::Answer(Jobs& jobs, const Outcome& outcome) const {
  const auto& [kernel, image_count, start, end] = outcome;
  bool first = true;
  for (auto& [job, arrival, waits] : jobs) {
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
                      .queue_time = start - arrival,
                      .compute_time = end - start});
  }
}

void Batcher::Measure(const Jobs& batch, Time start, Time end) {
  int64_t images = 0;
  int64_t finished = 0;
  for (const QueuedJob& queued : batch) {
    const std::atomic<bool>* const flag = queued.job.cancellation.flag;
    images += std::ssize(queued.job.images);
    if (flag == nullptr || !*flag) finished += std::ssize(queued.job.images);
  }
  LatencyEstimate& estimate = *batch.front().job.estimate;
  // How much of the cancelled work was done is unknown. Such a batch must count
  // all the same, and as slow, or batches too large ever to end in time would
  // stay so.
  std::chrono::nanoseconds per_image =
      (end - start) / std::max(finished, CeilDiv(images, 4));
  if (finished < images)
    per_image = std::max(per_image, estimate.PerImage(start));
  estimate.Add(per_image, start, end);
}

}  // namespace qconv
