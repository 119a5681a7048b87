// Lets urgent work overtake on the CPU.

#ifndef QCONV_ENGINE_CPU_THREADS_LANES_H_
#define QCONV_ENGINE_CPU_THREADS_LANES_H_

#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/cpu/threads/workers.h"
#include "engine/support/priority.h"
#include "engine/support/spin.h"

namespace qconv::cpu {

// Each batch that runs has a lane: a whole set of workers. Those of a lane
// pause between their tasks while another lane has a higher priority. So an
// urgent batch starts at once, however long the task that is under way.
class Lanes {
 private:
  struct Lane;

 public:
  // Holds a lane.
  class Turn {
   public:
    // Waits only if every lane is taken.
    Turn(Lanes& lanes, Priority priority);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    Workers& workers() const { return *lane_->workers; }

   private:
    Lanes& lanes_;
    Lane* lane_;
  };

  // For each lane.
  explicit Lanes(int threads);

  // Those that a lone batch gets.
  Workers& first() { return *lanes_.front().workers; }

 private:
  struct Lane {
    std::unique_ptr<Workers> workers;
    // Unset while it is free.
    std::optional<Priority> priority;
    Cadence cadence;
  };

  // Needs `mutex_`.
  void PauseTheLowerOnes();

  std::mutex mutex_;
  std::condition_variable freed_;
  std::array<Lane, kPriorityCount> lanes_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_THREADS_LANES_H_
