#include "engine/cpu/threads/lanes.h"

#include <algorithm>
#include <atomic>

#include "engine/support/clock.h"

namespace qconv::cpu {

Lanes::Turn::Turn(Lanes& lanes, Priority priority) : lanes_(lanes) {
  std::unique_lock lock(lanes.mutex_);
  lane_ = &lanes.Take(lock, priority, /*is_stream=*/false);
  lane_->cadence.Begin(SteadyNow());
  lane_->workers->pool.set_spin_time(lane_->cadence.spin_time());
}

Lanes::Turn::~Turn() {
  lane_->workers->ReleaseOutsized();
  lane_->cadence.End(SteadyNow());
  const std::lock_guard lock(lanes_.mutex_);
  lanes_.Free(*lane_);
}

Lanes::Stream::Stream(Lanes& lanes, Priority priority) : lanes_(lanes) {
  std::unique_lock lock(lanes.mutex_);
  lane_ = &lanes.Take(lock, priority, /*is_stream=*/true);
  scratch_ = lane_->spare_scratch.back();
  lane_->spare_scratch.pop_back();
}

Lanes::Stream::~Stream() {
  scratch_->ReleaseOutsized();
  const std::lock_guard lock(lanes_.mutex_);
  lane_->spare_scratch.push_back(scratch_);
  if (!lane_->HasStreams()) lanes_.Free(*lane_);
}

Lanes::Lanes(int threads) {
  for (Lane& lane : lanes_) {
    lane.workers = std::make_unique<Workers>(threads);
    for (Scratch& scratch : lane.workers->scratch)
      lane.spare_scratch.push_back(&scratch);
  }
}

Lanes::Lane& Lanes::Take(std::unique_lock<std::mutex>& lock, Priority priority,
                         bool is_stream) {
  while (true) {
    for (Lane& lane : lanes_) {
      if (is_stream && lane.priority == priority && lane.HasStreams() &&
          !lane.spare_scratch.empty()) {
        return lane;
      }
    }
    // The first that is free, so that one lane does nearly all the work.
    for (Lane& lane : lanes_) {
      if (lane.priority) continue;
      lane.priority = priority;
      PauseTheLowerOnes();
      return lane;
    }
    freed_.wait(lock);
  }
}

void Lanes::Free(Lane& lane) {
  lane.priority.reset();
  PauseTheLowerOnes();
  freed_.notify_all();
}

void Lanes::PauseTheLowerOnes() {
  const std::optional<Priority> highest =
      std::ranges::max_element(lanes_, {}, &Lane::priority)->priority;
  for (Lane& lane : lanes_) {
    const bool pauses = lane.priority && lane.priority < highest;
    std::atomic<bool>& paused = lane.workers->paused;
    if (paused.exchange(pauses) && !pauses) paused.notify_all();
  }
}

}  // namespace qconv::cpu
