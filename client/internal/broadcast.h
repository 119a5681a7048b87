// Makes one change on every replica, or says which it missed.

#ifndef QCONV_CLIENT_INTERNAL_BROADCAST_H_
#define QCONV_CLIENT_INTERNAL_BROADCAST_H_

#include <functional>
#include <stop_token>
#include <string>

#include "absl/status/status.h"
#include "client/internal/connection.h"
#include "client/internal/gather.h"
#include "client/internal/retries.h"
#include "qconv/client.h"

namespace qconv::client_internal {

// A request that creates, names or deletes a model.
struct Change {
  // Sends it once. May be called for several replicas at the same time.
  std::function<void(Target&, const CallOptions&,
                     const std::stop_token& closing, Then<absl::Status>)>
      send;
  Repeat repeat = Repeat::kIfUnanswered;
  // Whether NOT_FOUND from a replica means that it has nothing left to do.
  bool removes = false;
  // Whether unreachable replicas are worth only a warning.
  bool is_optional = false;
};

// Gives `done` an error, or a warning that may be empty. Without an error, at
// least one replica has answered OK.
void Broadcast(Connection& connection, Change change,
               const CallOptions& options, Callback<std::string> done);

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_BROADCAST_H_
