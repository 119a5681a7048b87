// The RPCs that manage and describe what the server holds.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/id_form.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "engine/tensor/limits.h"
#include "proto/convert/convert.h"
#include "server/rpc/conv_service.h"
#include "server/transport/requests.h"

namespace qconv::server {
namespace {

constexpr int kDefaultPageSize = 100;
constexpr int kMaxPageSize = 1000;
// A page ends early past this size, well inside gRPC's default message limit.
constexpr int64_t kPageBytes = 1 << 20;

v1::ModelInfo Describe(const ServedModel& model, const ModelStore& store) {
  const Model& graph = *model.model();
  v1::ModelInfo info;
  info.set_id(model.id());
  for (const std::string& name : store.NamesOf(model.id()))
    info.add_names(name);
  for (const ModelVersion& pin : store.PinsOf(model.id())) {
    v1::ModelVersion& version = *info.add_versions();
    version.set_name(pin.name);
    version.set_number(pin.number);
  }
  for (const int input : graph.inputs) {
    ToProto(graph.values[input], info.add_inputs());
  }
  for (const int output : graph.outputs) {
    ToProto(graph.values[output], info.add_outputs());
  }
  info.set_node_count(static_cast<int32_t>(graph.node_count));
  info.set_size_bytes(model.SizeBytes());
  info.mutable_warnings()->Assign(graph.warnings.begin(), graph.warnings.end());
  return info;
}

Reply GetModel(ModelStore& store, const v1::GetModelRequest& request) {
  QCONV_ASSIGN_OR_RETURN(const ModelReference reference, ReferenceIn(request));
  QCONV_ASSIGN_OR_RETURN(const ModelHandle model, store.Find(reference));
  return WireMessage(Describe(*model, store));
}

// A page token is the id of the last model listed.
Reply ListModels(ModelStore& store, const v1::ListModelsRequest& request) {
  if (request.page_size() < 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "page_size is ", request.page_size(), "; expected 0 or more"));
  }
  const std::string& token = request.page_token();
  if (!token.empty() && !HasIdForm(token)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "page_token is ", Quoted(token), "; expected a next_page_token"));
  }
  const int page_size = request.page_size() == 0
                            ? kDefaultPageSize
                            : std::min(request.page_size(), kMaxPageSize);
  v1::ListModelsResponse response;
  int64_t size_bytes = 0;
  for (const ModelHandle& model : store.List(token, page_size + 1)) {
    if (response.models_size() == page_size || size_bytes >= kPageBytes) {
      response.set_next_page_token(response.models().rbegin()->id());
      break;
    }
    v1::ModelInfo& info = *response.add_models() = Describe(*model, store);
    size_bytes += static_cast<int64_t>(info.ByteSizeLong());
  }
  return WireMessage(response);
}

Reply MoveName(ModelStore& store, const ServedModel& model,
               const std::string& name) {
  v1::SetModelNameResponse response;
  QCONV_ASSIGN_OR_RETURN(*response.mutable_previous_model_id(),
                         store.SetName(model.id(), name));
  v1::ModelInfo& info = *response.mutable_model() = Describe(model, store);
  const std::string file_id = store.PinnedAs(name);
  if (!file_id.empty() && file_id != model.id()) {
    info.add_warnings(absl::StrCat(
        "the name ", Quoted(name),
        " comes from --model_dir, so a new version or a restart gives it "
        "back to its file"));
  }
  return WireMessage(response);
}

// Finishes the request unless it returns an error.
absl::Status SetModelName(Engine& engine, PendingRequest& pending,
                          const v1::SetModelNameRequest& request) {
  ModelStore& store = engine.models();
  QCONV_RETURN_IF_ERROR(CheckModelName("name", request.name()));
  QCONV_ASSIGN_OR_RETURN(const ModelReference reference, ReferenceIn(request));
  QCONV_ASSIGN_OR_RETURN(ModelHandle model, store.Find(reference));
  // The name's callers stay with the old model until the new one can run.
  engine.Prepare(std::move(model), pending.cancellation(),
                 [&store, &pending, name = request.name()](
                     const absl::StatusOr<ModelHandle>& packed) {
                   absl::Status wanted = packed.status();
                   // A caller who has given up takes the name for unmoved.
                   wanted.Update(pending.cancellation().Check(SteadyNow()));
                   if (!wanted.ok()) return pending.Finish(std::move(wanted));
                   pending.Finish(MoveName(store, **packed, name));
                 });
  return absl::OkStatus();
}

Reply DeleteModel(ModelStore& store, const v1::DeleteModelRequest& request) {
  QCONV_ASSIGN_OR_RETURN(const ModelReference reference, ReferenceIn(request));
  QCONV_RETURN_IF_ERROR(store.Delete(reference));
  return WireMessage(v1::DeleteModelResponse());
}

v1::ServerInfo DescribeServer(const Engine& engine, const CallLimits& calls) {
  v1::ServerInfo info;
  info.set_version(kVersion);
  for (const std::unique_ptr<Device>& device : engine.devices()) {
    const DeviceInfo& facts = device->info();
    v1::DeviceInfo& entry = *info.add_devices();
    entry.set_id(facts.id);
    entry.set_name(facts.name);
    entry.set_instruction_set(facts.instruction_set);
    entry.set_parallelism(facts.parallelism);
    entry.mutable_kernels()->Assign(facts.kernels.begin(), facts.kernels.end());
  }
  info.set_default_device(engine.default_device().info().id);
  v1::Limits& limits = *info.mutable_limits();
  limits.set_max_message_bytes(calls.message_bytes);
  limits.set_max_model_bytes(engine.limits().model_bytes);
  limits.set_max_output_bytes(engine.limits().output_bytes);
  limits.set_max_intermediate_bytes(engine.limits().intermediate_bytes);
  limits.set_max_multiply_adds(engine.limits().multiply_adds);
  limits.set_max_window_value(kMaxWindowValue);
  limits.set_max_node_count(kMaxNodes);
  limits.set_max_image_count(kMaxBatch);
  limits.set_max_channel_count(kMaxChannels);
  return info;
}

}  // namespace

void AddCatalogRpcs(Engine& engine, ModelLoader& loader,
                    const SharedMemory& shared_memory, Transport& transport) {
  ModelStore& store = engine.models();
  transport.AddUnary(
      ConvMethod("CreateModel"),
      ParsingHandler<v1::CreateModelRequest>(
          [&store, &loader](PendingRequest& pending, const auto& request) {
            loader.LoadModel(
                request->model(), {.cancellation = pending.cancellation()},
                [&store, &pending,
                 request](const absl::StatusOr<ModelHandle>& model) {
                  if (!model.ok()) return pending.Finish(model.status());
                  pending.Finish(WireMessage(Describe(**model, store)));
                });
          }),
      Role::kAdmin);
  transport.AddUnary(ConvMethod("GetModel"), StoreHandler(store, GetModel));
  transport.AddUnary(ConvMethod("ListModels"), StoreHandler(store, ListModels));
  transport.AddUnary(
      ConvMethod("SetModelName"),
      ParsingHandler<v1::SetModelNameRequest>(
          [&engine](PendingRequest& pending, const auto& request) {
            absl::Status started = SetModelName(engine, pending, *request);
            if (!started.ok()) pending.Finish(std::move(started));
          }),
      Role::kAdmin);
  transport.AddUnary(ConvMethod("DeleteModel"),
                     StoreHandler(store, DeleteModel), Role::kAdmin);
  transport.AddUnary(ConvMethod("GetServerInfo"),
                     ParsingHandler<v1::GetServerInfoRequest>(
                         [&engine, &shared_memory, &transport](
                             PendingRequest& pending, const auto& /*request*/) {
                           v1::ServerInfo info =
                               DescribeServer(engine, transport.limits());
                           info.set_shared_memory(shared_memory.enabled());
                           pending.Finish(WireMessage(info));
                         }));
}

}  // namespace qconv::server
