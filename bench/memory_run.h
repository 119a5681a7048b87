// Moves a layer's bytes and computes nothing: the floor of a layer that is
// bound by memory, in whichever cache its bytes fit.

#ifndef QCONV_BENCH_MEMORY_RUN_H_
#define QCONV_BENCH_MEMORY_RUN_H_

#include <cstdint>

#include "bench/race.h"
#include "engine/cpu/threads/thread_pool.h"
#include "kernels/cpu/aligned_buffer.h"

namespace qconv::bench {

class MemoryRun : public HostContender {
 public:
  MemoryRun(int64_t read_bytes, int64_t written_bytes, int threads);

  void Run() override;

 private:
  const int64_t read_bytes_;
  const int64_t written_bytes_;
  cpu::AlignedBuffer source_;
  cpu::AlignedBuffer destination_;
  cpu::ThreadPool pool_;
};

}  // namespace qconv::bench

#endif  // QCONV_BENCH_MEMORY_RUN_H_
