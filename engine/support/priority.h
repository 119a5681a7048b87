// Which requests go first, and which are refused first.

#ifndef QCONV_ENGINE_SUPPORT_PRIORITY_H_
#define QCONV_ENGINE_SUPPORT_PRIORITY_H_

#include <cstdint>

namespace qconv {

enum class Priority { kLow, kNormal, kHigh };
inline constexpr int kPriorityCount = 3;

// How far requests of `priority` may fill a limit. The rest is headroom for
// those above them.
constexpr int64_t ShareOf(int64_t limit, Priority priority) {
  switch (priority) {
    case Priority::kLow:
      return limit - limit / 2;
    case Priority::kNormal:
      return limit - limit / 8;
    case Priority::kHigh:
      break;
  }
  return limit;
}

}  // namespace qconv

#endif  // QCONV_ENGINE_SUPPORT_PRIORITY_H_
