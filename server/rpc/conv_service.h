// The RPCs of qconv.v1.ConvService.

#ifndef QCONV_SERVER_RPC_CONV_SERVICE_H_
#define QCONV_SERVER_RPC_CONV_SERVICE_H_

#include <string_view>

#include "engine/engine.h"
#include "google/protobuf/descriptor.h"
#include "qconv/v1/conv_service.pb.h"
#include "server/rpc/model_loader.h"
#include "server/shared_memory/shared_memory.h"
#include "server/transport/transport.h"

namespace qconv::server {

// CreateModel, GetModel, ListModels, SetModelName, DeleteModel and
// GetServerInfo.
void AddCatalogRpcs(Engine& engine, ModelLoader& loader,
                    const SharedMemory& shared_memory, Transport& transport);

// Convolve, Run and RunStream.
void AddRunRpcs(Engine& engine, ModelLoader& loader,
                SharedMemory& shared_memory, Transport& transport);

inline const google::protobuf::ServiceDescriptor& ConvServiceDescriptor() {
  return *v1::RunRequest::descriptor()->file()->FindServiceByName(
      "ConvService");
}

inline const google::protobuf::MethodDescriptor& ConvMethod(
    std::string_view name) {
  return *ConvServiceDescriptor().FindMethodByName(name);
}

}  // namespace qconv::server

#endif  // QCONV_SERVER_RPC_CONV_SERVICE_H_
