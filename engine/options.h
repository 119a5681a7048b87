// The engine's settings.

#ifndef QCONV_ENGINE_OPTIONS_H_
#define QCONV_ENGINE_OPTIONS_H_

#include <chrono>
#include <cstdint>

#include "engine/tensor/limits.h"

namespace qconv {

struct BatchOptions {
  // In images. A request is never split, so a larger one runs alone. 0 leaves
  // it to each device.
  int64_t max_size = 0;
  // How long a request may wait for others to fill its batch.
  std::chrono::nanoseconds delay{0};
  // The requests that may wait for one model on one device.
  int64_t max_queued_requests = 512;
};

struct EngineOptions {
  Limits limits;
  BatchOptions batch;
  // Models that clients created.
  int64_t model_cache_bytes = int64_t{4} << 30;
  // Layers that came with their request.
  int64_t layer_cache_bytes = int64_t{256} << 20;
  int64_t plan_cache_bytes = int64_t{16} << 20;
  // Models that are being checked or packed, or that requests hold while they
  // are in no cache.
  int64_t uncached_model_bytes = int64_t{1} << 30;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_OPTIONS_H_
