#include "server/rpc/model_loader.h"

#include <cstddef>
#include <utility>

#include "absl/status/statusor.h"
#include "engine/graph/spec.h"
#include "engine/support/overload.h"
#include "engine/tensor/tensor.h"
#include "proto/convert/convert.h"
#include "proto/convert/model_id.h"

namespace qconv::server {
namespace {

// Hashing this much is over too soon to hold up other calls.
constexpr size_t kMaxInlineHashBytes = 128 << 10;

// A request's layer, as a message to hash and as the engine takes it.
struct RequestedLayer {
  const google::protobuf::Message* message;
  LayerSpec spec;
};

absl::StatusOr<RequestedLayer> LayerOf(const v1::ConvolveRequest& request) {
  switch (request.layer_case()) {
    case v1::ConvolveRequest::kConv:
      return RequestedLayer{&request.conv(), FromProto(request.conv())};
    case v1::ConvolveRequest::kBinaryConv:
      return RequestedLayer{&request.binary_conv(),
                            FromProto(request.binary_conv())};
    case v1::ConvolveRequest::LAYER_NOT_SET:
      break;
  }
  return absl::InvalidArgumentError(
      "the request has no layer; expected conv or binary_conv");
}

}  // namespace

void ModelLoader::LoadModel(const v1::Model& model, LoadRequest request,
                            LoadCallback done) {
  if (request.retention == Retention::kCreated) request.name = model.name();
  request.describe = [&model] { return FromProto(model); };
  Schedule(model, [this, &model, request = std::move(request),
                   done = std::move(done)]() mutable {
    absl::StatusOr<std::string> id =
        UnlessOutOfMemory([&] { return ModelId(model); });
    if (!id.ok()) return done(std::move(id).status());
    request.id = *std::move(id);
    if (request.retention == Retention::kLayer) {
      // Spares a second copy of a model that has been created.
      absl::StatusOr<ModelHandle> held =
          engine_.models().Find({.text = request.id});
      if (held.ok()) return done(std::move(held));
    }
    engine_.Load(std::move(request), std::move(done));
  });
}

void ModelLoader::LoadLayer(const v1::ConvolveRequest& convolve,
                            const Cancellation& cancellation,
                            LoadCallback done) {
  const TensorView input = FromProto(convolve.input());
  absl::Status checked = CheckTensor(input, TensorRole::kActivation, "input");
  if (!checked.ok()) return done(std::move(checked));
  absl::StatusOr<RequestedLayer> layer = LayerOf(convolve);
  if (!layer.ok()) return done(std::move(layer).status());

  const google::protobuf::Message& content = *layer->message;
  Schedule(
      content, [this, &convolve, &content, cancellation,
                spec = SingleLayerModel(input.info, std::move(layer->spec)),
                done = std::move(done)]() mutable {
        // The model's input, unlike the request's, leaves the sizes open.
        v1::TensorInfo model_input;
        ToProto(spec.inputs.front(), &model_input);
        engine_.Load({.id = LayerId(model_input, content),
                      .retention = Retention::kLayer,
                      .describe = [spec = std::move(spec)] { return spec; },
                      .device = convolve.device(),
                      .cancellation = cancellation},
                     std::move(done));
      });
}

void ModelLoader::Schedule(const google::protobuf::Message& content,
                           absl::AnyInvocable<void()> hash) {
  if (content.ByteSizeLong() <= kMaxInlineHashBytes) return hash();
  hashers_.Post(std::move(hash));
}

}  // namespace qconv::server
