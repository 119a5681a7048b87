#include "server/memory/default_limits.h"

#include <algorithm>

namespace qconv::server {

DefaultLimits::DefaultLimits(int64_t usable_bytes) {
  // The rest is for code, threads, kept buffers and what has just been freed.
  const int64_t share =
      std::max<int64_t>(usable_bytes - (64 << 20), 64 << 20) / 32;
  const auto lower = [share](int64_t& limit, int shares) {
    limit = std::min(limit, shares * share);
  };
  lower(engine.model_cache_bytes, 10);
  lower(calls.request_memory_bytes, 8);
  lower(calls.receive_memory_bytes, 4);
  lower(engine.uncached_model_bytes, 4);
  lower(engine.layer_cache_bytes, 1);
  // A lone request may pass those, so what it asks for must fit by itself.
  lower(calls.message_bytes, 3);
  lower(engine.limits.model_bytes, 4);
  lower(engine.limits.output_bytes, 3);
  lower(engine.limits.intermediate_bytes, 4);
  calls.receive_memory_bytes = std::max(
      calls.receive_memory_bytes, LeastReceiveMemory(calls.message_bytes));
  calls.process_memory_bytes = usable_bytes;
}

}  // namespace qconv::server
