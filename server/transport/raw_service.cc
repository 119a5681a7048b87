// The product's only use of grpc::internal, and so the file to check when gRPC
// is upgraded. It registers methods in the way that generated code does.
//
// No public interface serves. A generated unary method reads its whole message
// before the server can refuse the call. A generic service does not, but has no
// method names, so reflection would not list it.

#include "server/transport/raw_service.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "grpcpp/impl/rpc_service_method.h"
#include "grpcpp/impl/server_callback_handlers.h"

namespace qconv::server {

void RawService::Add(
    const google::protobuf::MethodDescriptor& method,
    std::function<Reactor*(grpc::CallbackServerContext*)> start) {
  const int index = static_cast<int>(paths_.size());
  paths_.push_back(
      absl::StrCat("/", method.service()->full_name(), "/", method.name()));
  AddMethod(new grpc::internal::RpcServiceMethod(
      paths_.back().c_str(), grpc::internal::RpcMethod::BIDI_STREAMING,
      nullptr));
  MarkMethodRawCallback(
      index, new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer,
                                                     grpc::ByteBuffer>(
                 std::move(start)));
}

}  // namespace qconv::server
