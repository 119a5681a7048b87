// Gives the engine the models and layers that arrive as messages.

#ifndef QCONV_SERVER_RPC_MODEL_LOADER_H_
#define QCONV_SERVER_RPC_MODEL_LOADER_H_

#include <cstdint>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/engine.h"
#include "engine/support/worker_pool.h"
#include "google/protobuf/message.h"
#include "qconv/v1/conv_service.pb.h"
#include "qconv/v1/model.pb.h"

namespace qconv::server {

// The messages must live until `done` is called.
class ModelLoader {
 public:
  // Large weights are hashed on `hashers`.
  ModelLoader(Engine& engine, WorkerPool& hashers)
      : engine_(engine), hashers_(hashers) {}

  // Sets the id, the name and the content of `request` from `model`. With
  // Retention::kLayer it binds no name and adds nothing to the engine's models.
  void LoadModel(const v1::Model& model, LoadRequest request,
                 LoadCallback done);

  // Checks the input, and loads the model of the request's one layer.
  void LoadLayer(const v1::ConvolveRequest& convolve,
                 const Cancellation& cancellation, LoadCallback done);

  // Pins the folder's .qconv files under their stems, and warms them. Blocks.
  absl::Status LoadDirectory(const std::string& path, int64_t max_input_bytes);

 private:
  // Runs `hash`, here if `content` is small.
  void Schedule(const google::protobuf::Message& content,
                absl::AnyInvocable<void()> hash);
  absl::StatusOr<ModelHandle> LoadFile(const std::string& path,
                                       const std::string& name);

  Engine& engine_;
  WorkerPool& hashers_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_RPC_MODEL_LOADER_H_
