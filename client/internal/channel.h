// From a target and ClientOptions to a gRPC channel.

#ifndef QCONV_CLIENT_INTERNAL_CHANNEL_H_
#define QCONV_CLIENT_INTERNAL_CHANNEL_H_

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "grpcpp/channel.h"
#include "qconv/client.h"

namespace qconv::client_internal {

// Whether `target` is loopback or a Unix socket.
bool IsLocal(std::string_view target);

// Whether `target` is one of gRPC's own lists, such as ipv4:A,B.
bool IsAddressList(std::string_view target);

std::vector<std::string_view> SplitTargets(std::string_view targets);

// Errors never quote a token or a key.
absl::Status CheckOptions(const std::vector<std::string_view>& targets,
                          const ClientOptions& options);

// The arguments have passed CheckOptions. `authority`, unless it is empty, is
// the name that the server's certificate must bear.
std::shared_ptr<grpc::Channel> MakeChannel(std::string_view target,
                                           const ClientOptions& options,
                                           std::string_view authority = {});

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_CHANNEL_H_
