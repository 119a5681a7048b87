// The threads of the CPU device, with their scratch memory.

#ifndef QCONV_ENGINE_CPU_THREADS_WORKERS_H_
#define QCONV_ENGINE_CPU_THREADS_WORKERS_H_

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/cpu/threads/thread_pool.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {

// The output pixels that a driver lists at once.
inline constexpr int kMaxListedPixels = 512;

// A thread's buffers, whose contents do not last from one task to the next. A
// stream is one task.
struct alignas(64) Scratch {
  void ReleaseOutsized() {
    constexpr int64_t kKeptBytes = 2 << 20;
    if (patch.size() > kKeptBytes) patch = {};
    if (arena.size() > kKeptBytes) arena = {};
  }

  // Its thread's number among the workers.
  int thread = 0;
  // Its thread's Workers::paused, if it has any.
  const std::atomic<bool>* paused = nullptr;
  // Staged input.
  AlignedBuffer patch;
  // Where the rows and columns of a depthwise patch come from, or where
  // Winograd's squares go.
  AlignedBuffer patch_sources;
  // The rows between the convolutions of a BandStep.
  AlignedBuffer bands;
  // The intermediate tensors of a stream's images.
  AlignedBuffer arena;
  int64_t source_offsets[kMaxListedPixels];
  int64_t output_offsets[kMaxListedPixels];
  uint32_t pixel_sums[kMaxListedPixels];
};

struct Workers {
  explicit Workers(int threads) : pool(threads), scratch(threads) {
    for (int thread = 0; thread < threads; ++thread) {
      scratch[thread].thread = thread;
      scratch[thread].paused = &paused;
    }
  }

  int64_t ScratchBytes() const {
    int64_t bytes = 0;
    for (const Scratch& one : scratch) {
      bytes += sizeof(one) + one.patch.size() + one.patch_sources.size() +
               one.bands.size() + one.arena.size();
    }
    return bytes;
  }

  // Frees the buffers that an unusual batch has grown.
  void ReleaseOutsized() {
    constexpr int64_t kKeptArenaBytes = 64 << 20;
    if (arena.size() > kKeptArenaBytes) arena = {};
    for (Scratch& one : scratch) one.ReleaseOutsized();
  }

  // While it is set, no task of a Team starts.
  std::atomic<bool> paused = false;
  ThreadPool pool;
  // The intermediate tensors of the images being run.
  AlignedBuffer arena;
  // Per thread.
  std::vector<Scratch> scratch;
};

// One of `count` nearly equal parts of the rows of every output.
struct Stripe {
  int index = 0;
  int count = 1;
};

// The threads that run a driver: all the workers, or the calling thread alone.
class Team {
 public:
  explicit Team(Workers& workers)
      : pool_(&workers.pool), scratch_(workers.scratch.data()) {}
  // `scratch` is the calling thread's.
  explicit Team(Scratch& scratch, Stripe stripe = {})
      : scratch_(&scratch), stripe_(stripe) {}

  int size() const { return pool_ == nullptr ? 1 : pool_->size(); }
  // What the team is to compute. It is all the rows for a driver whose Striping
  // is kNone.
  Stripe stripe() const { return stripe_; }

  // Calls `task(index, scratch)` for each index below `count`, and waits.
  template <typename Task>
  void Run(int64_t count, Task task) const {
    // By value, so that other cores fetch it in one trip.
    const auto run = [all = scratch_, task](int64_t index, int thread) {
      Scratch& scratch = all[thread];
      if (scratch.paused != nullptr && *scratch.paused)
        scratch.paused->wait(true);
      task(index, scratch);
    };
    if (pool_ != nullptr) return pool_->Run(count, run);
    for (int64_t index = 0; index < count; ++index) run(index, 0);
  }

 private:
  ThreadPool* pool_ = nullptr;
  Scratch* scratch_;
  Stripe stripe_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_THREADS_WORKERS_H_
