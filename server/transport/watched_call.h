// What CallWatch may do to an open call.

#ifndef QCONV_SERVER_TRANSPORT_WATCHED_CALL_H_
#define QCONV_SERVER_TRANSPORT_WATCHED_CALL_H_

#include "absl/container/flat_hash_set.h"
#include "engine/support/clock.h"

namespace qconv::server {

// These run under the watch's lock, which keeps the call alive. They must not
// block or use the watch.
class WatchedCall {
 public:
  // Since when it has waited for its client. Time::max() if it does not.
  struct Waits {
    // For a unary request to arrive.
    Time request = Time::max();
    // For a stream's next message, which may not be on its way at all.
    Time message = Time::max();
    // For a reply to be taken.
    Time reply = Time::max();
  };

  virtual ~WatchedCall() = default;

  virtual Waits waits() = 0;

  // Ends the call if it has waited for its client since before `cutoff`.
  virtual void EndIfStalled(Time cutoff) = 0;
  // Ends it as overload, if it still waits for a request or a message.
  virtual void RefuseArrival() = 0;
  // Cancels it, which frees its replies.
  virtual void DropReplies() = 0;

  // Has the call end once it has answered what it accepted.
  virtual void Drain() {}
};

using WatchedCalls = absl::flat_hash_set<WatchedCall*>;

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_WATCHED_CALL_H_
