#include "client/internal/replicas.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/internal/channel.h"
#include "client/internal/timer.h"
#include "grpc/event_engine/event_engine.h"

namespace qconv::client_internal {
namespace {

using ::grpc_event_engine::experimental::EventEngine;
using ::grpc_event_engine::experimental::GetDefaultEventEngine;
using Resolvers = std::vector<std::unique_ptr<EventEngine::DNSResolver>>;
using Pair = std::pair<std::string_view, std::string_view>;

constexpr std::string_view kDefaultPort = "443";
// As long as gRPC gives its own lookups.
constexpr absl::Duration kMaxLookupTime = absl::Minutes(2);

struct DnsName {
  // Empty for the system's.
  std::string server;
  // HOST or HOST:PORT.
  std::string authority;
};

// Reads [dns:[//SERVER/]]HOST[:PORT], where HOST is not an IP address.
std::optional<DnsName> ParseDnsName(std::string_view target) {
  if (target.starts_with("unix:") || target.starts_with("unix-abstract:")) {
    return std::nullopt;
  }
  Pair name("", target);
  if (absl::ConsumePrefix(&target, "dns://")) {
    name = absl::StrSplit(target, absl::MaxSplits('/', 1));
  } else if (absl::ConsumePrefix(&target, "dns:")) {
    name.second = absl::StripPrefix(target, "/");
  }
  const auto [host, port] =
      Pair(absl::StrSplit(name.second, absl::MaxSplits(':', 1)));
  if (host.find_first_of("/[") != std::string_view::npos ||
      host.find_first_not_of("0123456789.") == std::string_view::npos ||
      !std::ranges::all_of(port, absl::ascii_isdigit)) {
    return std::nullopt;
  }
  return DnsName{std::string(name.first), std::string(name.second)};
}

std::vector<Replica> ListedReplicas(std::string_view target) {
  const auto [scheme, list] =
      Pair(absl::StrSplit(target, absl::MaxSplits(':', 1)));
  std::vector<Replica> replicas;
  for (const std::string_view address :
       absl::StrSplit(list, absl::ByAnyChar(",/"), absl::SkipEmpty())) {
    replicas.push_back(
        {std::string(address), absl::StrCat(scheme, ":", address)});
  }
  return replicas;
}

std::vector<Replica> ResolvedReplicas(
    const std::vector<EventEngine::ResolvedAddress>& found,
    const std::string& authority) {
  std::vector<Replica> replicas;
  for (const EventEngine::ResolvedAddress& each : found) {
    std::array<char, NI_MAXHOST> host;
    std::array<char, NI_MAXSERV> port;
    if (getnameinfo(each.address(), each.size(), host.data(), host.size(),
                    port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
      continue;
    }
    const bool is_ipv6 = each.address()->sa_family == AF_INET6;
    const std::string address =
        is_ipv6 ? absl::StrCat("[", host.data(), "]:", port.data())
                : absl::StrCat(host.data(), ":", port.data());
    replicas.push_back({address,
                        absl::StrCat(is_ipv6 ? "ipv6:" : "ipv4:", address),
                        authority});
  }
  return replicas;
}

// Gives `done` the addresses that can be found. Destroying `resolvers` cancels.
void LookUp(const std::string& target, Resolvers& resolvers,
            Then<std::vector<Replica>> done) {
  if (IsAddressList(target)) return std::move(done)(ListedReplicas(target));
  const std::optional<DnsName> name = ParseDnsName(target);
  if (!name) return std::move(done)({});
  auto resolver = GetDefaultEventEngine()->GetDNSResolver({name->server});
  if (!resolver.ok()) return std::move(done)({});
  resolvers.emplace_back(*std::move(resolver))
      ->LookupHostname(
          [authority = name->authority, done = std::move(done)](
              const absl::StatusOr<std::vector<EventEngine::ResolvedAddress>>&
                  found) mutable {
            std::move(done)(found.ok() ? ResolvedReplicas(*found, authority)
                                       : std::vector<Replica>());
          },
          name->authority, kDefaultPort);
}

// `found` has the addresses of each of `targets`.
std::vector<Replica> Merge(const std::vector<std::string>& targets,
                           std::vector<std::vector<Replica>> found) {
  std::vector<Replica> all;
  for (size_t i = 0; i < targets.size(); ++i) {
    std::vector<Replica>& replicas = found[i];
    // gRPC reports a name that has no address, or reaches it through a proxy.
    if (replicas.size() < 2) {
      replicas = {
          {replicas.empty() ? targets[i] : replicas[0].address, targets[i]}};
    }
    for (Replica& replica : replicas) {
      if (std::ranges::count(all, replica.address, &Replica::address) == 0) {
        all.push_back(std::move(replica));
      }
    }
  }
  return all;
}

}  // namespace

bool MayHaveSeveral(std::string_view target) {
  return absl::StrContains(target, ',') ||
         ParseDnsName(absl::StripAsciiWhitespace(target));
}

void FindReplicas(const std::vector<std::string>& targets,
                  const CallOptions& options, const std::stop_token& closing,
                  Then<std::vector<Replica>> done) {
  using Found = std::vector<std::vector<Replica>>;
  // May be read once `ended` has stopped.
  const auto found = std::make_shared<Found>();
  std::stop_source ended;
  Resolvers resolvers;
  Gather<std::vector<Replica>>(
      targets,
      [&resolvers](const std::string& target, Then<std::vector<Replica>> then) {
        LookUp(target, resolvers, std::move(then));
      },
      [found, ended](Found results) mutable {
        *found = std::move(results);
        ended.request_stop();
      });
  const absl::Time now = absl::Now();
  CallAt(std::clamp(options.deadline, now, now + kMaxLookupTime),
         {ended.get_token(), options.stop_token, closing},
         [targets, found, ended, resolvers = std::move(resolvers),
          done = std::move(done)]() mutable {
           std::vector<Replica> replicas =
               Merge(targets,
                     ended.stop_requested() ? *found : Found(targets.size()));
           resolvers.clear();
           std::move(done)(std::move(replicas));
         });
}

}  // namespace qconv::client_internal
