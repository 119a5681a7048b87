// Lets urgent work overtake on the CPU.

#ifndef QCONV_ENGINE_CPU_THREADS_LANES_H_
#define QCONV_ENGINE_CPU_THREADS_LANES_H_

#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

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

  // Holds one thread's scratch memory, in a lane that the streams of its
  // priority share. The lane's own threads stay idle.
  class Stream {
   public:
    // Waits only if every lane is taken.
    Stream(Lanes& lanes, Priority priority);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

    Scratch& scratch() const { return *scratch_; }

   private:
    Lanes& lanes_;
    Lane* lane_;
    Scratch* scratch_;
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
    // What no stream holds. The last was held last, and is still in a cache.
    std::vector<Scratch*> spare_scratch;

    bool HasStreams() const {
      return spare_scratch.size() < workers->scratch.size();
    }
  };

  // These need `mutex_`. A stream may join a lane that has others.
  Lane& Take(std::unique_lock<std::mutex>& lock, Priority priority,
             bool is_stream);
  void Free(Lane& lane);
  void PauseTheLowerOnes();

  std::mutex mutex_;
  std::condition_variable freed_;
  std::array<Lane, kPriorityCount> lanes_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_THREADS_LANES_H_
