// Gives the engine the models and layers that arrive as messages.

#ifndef QCONV_SERVER_RPC_MODEL_LOADER_H_
#define QCONV_SERVER_RPC_MODEL_LOADER_H_

#include "absl/functional/any_invocable.h"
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

  // Sets the id, the name and the content of `request` from `model`. Only
  // Retention::kCreated binds the name.
  void LoadModel(const v1::Model& model, LoadRequest request,
                 LoadCallback done);

  // Checks the input, and loads the model of the request's one layer.
  void LoadLayer(const v1::ConvolveRequest& convolve,
                 const Cancellation& cancellation, LoadCallback done);

 private:
  // Runs `hash`, here if `content` is small.
  void Schedule(const google::protobuf::Message& content,
                absl::AnyInvocable<void()> hash);

  Engine& engine_;
  WorkerPool& hashers_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_RPC_MODEL_LOADER_H_
