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

// Every model's one version.
inline constexpr std::string_view kModelVersion = "1";

// Those that describe the server and its models. `ready` must outlive them.
void AddMetadataRpcs(Engine& engine, const BatchOptions& batch,
                     const SharedMemory& shared_memory,
                     const std::atomic<bool>& ready, Transport& transport);

// ModelInfer and ModelStreamInfer.
void AddInferRpcs(Engine& engine, SharedMemory& shared_memory,
                  Transport& transport);

// Those that register shared memory.
void AddRegionRpcs(SharedMemory& shared_memory, Transport& transport);

const google::protobuf::ServiceDescriptor& InferenceServiceDescriptor();

inline const google::protobuf::MethodDescriptor& InferenceMethod(
    std::string_view name) {
  return *InferenceServiceDescriptor().FindMethodByName(name);
}

// The model that has `name` as its id or as one of its names.
absl::StatusOr<ModelHandle> FindModel(ModelStore& store,
                                      const std::string& name,
                                      std::string_view version);

}  // namespace qconv::server

#endif  // QCONV_SERVER_INFERENCE_INFERENCE_SERVICE_H_
