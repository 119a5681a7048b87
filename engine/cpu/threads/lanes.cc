#include "engine/cpu/threads/lanes.h"

#include <algorithm>
#include <atomic>

#include "engine/support/clock.h"

namespace qconv::cpu {

Lanes::Turn::Turn(Lanes& lanes, Priority priority) : lanes_(lanes) {
  std::unique_lock lock(lanes.mutex_);
  // The first that is free, so that one lane does nearly all the work.
  lanes.freed_.wait(lock, [&] {
    const auto found = std::ranges::find_if(
        lanes.lanes_, [](const Lane& lane) { return !lane.priority; });
    lane_ = found == lanes.lanes_.end() ? nullptr : &*found;
    return lane_ != nullptr;
  });
  lane_->priority = priority;
  lanes.PauseTheLowerOnes();
  lane_->cadence.Begin(SteadyNow());
  lane_->workers->pool.set_spin_time(lane_->cadence.spin_time());
}

Lanes::Turn::~Turn() {
  lane_->workers->ReleaseOutsized();
  lane_->cadence.End(SteadyNow());
  const std::lock_guard lock(lanes_.mutex_);
  lane_->priority.reset();
  lanes_.PauseTheLowerOnes();
  lanes_.freed_.notify_one();
}

Lanes::Lanes(int threads) {
  for (Lane& lane : lanes_) lane.workers = std::make_unique<Workers>(threads);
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
