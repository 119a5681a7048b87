// The RPCs of inference.GRPCInferenceService: the Open Inference Protocol.

#ifndef QCONV_SERVER_INFERENCE_INFERENCE_SERVICE_H_
#define QCONV_SERVER_INFERENCE_INFERENCE_SERVICE_H_

#include <atomic>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/engine.h"
#include "engine/options.h"
#include "google/protobuf/descriptor.h"
#include "server/shared_memory/shared_memory.h"
#include "server/transport/transport.h"

namespace qconv::server {

class ModelFolder;

// Those that describe the server and its models. `ready` must outlive them.
void AddMetadataRpcs(Engine& engine, const BatchOptions& batch,
                     const SharedMemory& shared_memory,
                     const std::atomic<bool>& ready, Transport& transport);

// ModelInfer and ModelStreamInfer.
void AddInferRpcs(Engine& engine, SharedMemory& shared_memory,
                  Transport& transport);

// RepositoryIndex, RepositoryModelLoad and RepositoryModelUnload.
void AddRepositoryRpcs(ModelStore& store, ModelFolder& folder,
                       Transport& transport);

// Those that register shared memory.
void AddRegionRpcs(SharedMemory& shared_memory, Transport& transport);

const google::protobuf::ServiceDescriptor& InferenceServiceDescriptor();

inline const google::protobuf::MethodDescriptor& InferenceMethod(
    std::string_view name) {
  return *InferenceServiceDescriptor().FindMethodByName(name);
}

// The model that has `name` as its id or as one of its names. An empty
// `version` is the one that the name means.
absl::StatusOr<ModelVersion> FindModel(ModelStore& store,
                                       const std::string& name,
                                       std::string_view version);

// A model without a name goes by its id.
inline const std::string& ListedName(const ModelVersion& version) {
  return version.name.empty() ? version.model->id() : version.name;
}

}  // namespace qconv::server

#endif  // QCONV_SERVER_INFERENCE_INFERENCE_SERVICE_H_
