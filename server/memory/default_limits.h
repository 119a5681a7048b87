// The limits on memory that a server starts with.

#ifndef QCONV_SERVER_MEMORY_DEFAULT_LIMITS_H_
#define QCONV_SERVER_MEMORY_DEFAULT_LIMITS_H_

#include <cstdint>

#include "engine/options.h"
#include "server/admission/call_limits.h"

namespace qconv::server {

struct DefaultLimits {
  // The usual ones, each lowered to its share of `usable_bytes`.
  explicit DefaultLimits(int64_t usable_bytes);

  CallLimits calls;
  EngineOptions engine;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_MEMORY_DEFAULT_LIMITS_H_
