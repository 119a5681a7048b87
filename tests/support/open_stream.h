// Opens any method as a stream, which it is on the wire. That leaves it to a
// test when to send and when to read, and needs no generated stub.
//
// This is the tests' only use of grpc::internal: the public generic stub has no
// blocking calls.

#ifndef QCONV_TESTS_SUPPORT_OPEN_STREAM_H_
#define QCONV_TESTS_SUPPORT_OPEN_STREAM_H_

#include <memory>
#include <string>

#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/impl/rpc_method.h"
#include "grpcpp/support/sync_stream.h"

namespace qconv::testing {

template <typename Request, typename Response>
auto OpenStream(grpc::Channel& channel, const std::string& path,
                grpc::ClientContext& context) {
  using grpc::internal::RpcMethod;
  return std::unique_ptr<grpc::ClientReaderWriter<Request, Response>>(
      grpc::internal::ClientReaderWriterFactory<Request, Response>::Create(
          &channel, RpcMethod(path.c_str(), RpcMethod::BIDI_STREAMING),
          &context));
}

}  // namespace qconv::testing

#endif  // QCONV_TESTS_SUPPORT_OPEN_STREAM_H_
