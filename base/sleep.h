// A sleep that another thread can end.

#ifndef QCONV_BASE_SLEEP_H_
#define QCONV_BASE_SLEEP_H_

#include <stop_token>

#include "absl/synchronization/notification.h"
#include "absl/time/time.h"

namespace qconv {

// Returns whether the whole `duration` passed.
inline bool SleepUnlessStopped(absl::Duration duration,
                               const std::stop_token& stop) {
  absl::Notification stopped;
  const std::stop_callback on_stop(stop, [&stopped] { stopped.Notify(); });
  return !stopped.WaitForNotificationWithTimeout(duration);
}

}  // namespace qconv

#endif  // QCONV_BASE_SLEEP_H_
