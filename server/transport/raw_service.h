// A gRPC service whose every method is a stream of unparsed messages.

#ifndef QCONV_SERVER_TRANSPORT_RAW_SERVICE_H_
#define QCONV_SERVER_TRANSPORT_RAW_SERVICE_H_

#include <functional>
#include <list>
#include <string>

#include "google/protobuf/descriptor.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/server_callback.h"

namespace qconv::server {

using Reactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

class RawService : public grpc::Service {
 public:
  // `start` is called for each call of `method`, before a message is read.
  void Add(const google::protobuf::MethodDescriptor& method,
           std::function<Reactor*(grpc::CallbackServerContext*)> start);

 private:
  // gRPC keeps pointers into them.
  std::list<std::string> paths_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_RAW_SERVICE_H_
