// Lists the servers behind a target, which gRPC keeps to itself.

#ifndef QCONV_CLIENT_INTERNAL_REPLICAS_H_
#define QCONV_CLIENT_INTERNAL_REPLICAS_H_

#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "client/internal/gather.h"
#include "qconv/client.h"

namespace qconv::client_internal {

// One server.
struct Replica {
  // What messages call it.
  std::string address;
  // The gRPC target that reaches it alone.
  std::string target;
  // The DNS name that its certificate must bear, if `target` hides that.
  std::string authority = {};

  bool is_ipv6() const { return address.starts_with('['); }
};

// True of a list and of a DNS name.
bool MayHaveSeveral(std::string_view target);

// Gives `done` each address of `targets` once. A target with no known address
// stands for itself, as all do if `options` or `closing` ends the search.
void FindReplicas(const std::vector<std::string>& targets,
                  const CallOptions& options, const std::stop_token& closing,
                  Then<std::vector<Replica>> done);

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_REPLICAS_H_
