// A wait that holds no thread.

#ifndef QCONV_CLIENT_INTERNAL_TIMER_H_
#define QCONV_CLIENT_INTERNAL_TIMER_H_

#include <initializer_list>
#include <stop_token>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"

namespace qconv::client_internal {

// Calls `then` at `time`, or as soon as one of the tokens in `sooner` stops.
void CallAt(absl::Time time, std::initializer_list<std::stop_token> sooner,
            absl::AnyInvocable<void() &&> then);

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_TIMER_H_
