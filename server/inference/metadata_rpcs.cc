// The RPCs of the Open Inference Protocol that describe the server and its
// models.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/id_form.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/version.h"
#include "engine/scheduling/batcher.h"
#include "engine/tensor/errors.h"
#include "inference/inference.pb.h"
#include "server/inference/inference_service.h"
#include "server/inference/parameters.h"
#include "server/inference/tensors.h"
#include "server/transport/requests.h"

namespace qconv::server {
namespace {

constexpr std::string_view kPlatform = "qconv";

// Every version of `name`, which may be an id, unless `version` picks one.
absl::StatusOr<std::vector<ModelVersion>> FindVersions(
    ModelStore& store, const std::string& name, std::string_view version) {
  std::vector<ModelVersion> all = store.VersionsOf(name);
  if (version.empty() && !all.empty()) return all;
  QCONV_ASSIGN_OR_RETURN(ModelVersion one, FindModel(store, name, version));
  one.name = name;
  return std::vector{std::move(one)};
}

Reply ModelReady(ModelStore& store,
                 const inference::ModelReadyRequest& request) {
  inference::ModelReadyResponse response;
  response.set_ready(FindModel(store, request.name(), request.version()).ok());
  return WireMessage(response);
}

void Describe(const TensorInfo& info,
              inference::ModelMetadataResponse::TensorMetadata& tensor) {
  tensor.set_name(info.name);
  tensor.set_datatype(WireTypeName(info.data_type));
  for (const int64_t size : WireShape(info)) tensor.add_shape(size);
}

Reply ModelMetadata(ModelStore& store,
                    const inference::ModelMetadataRequest& request) {
  QCONV_ASSIGN_OR_RETURN(const ModelVersion found,
                         FindModel(store, request.name(), request.version()));
  QCONV_ASSIGN_OR_RETURN(
      const std::vector<ModelVersion> versions,
      FindVersions(store, request.name(), request.version()));
  const Model& graph = *found.model->model();
  inference::ModelMetadataResponse response;
  response.set_name(request.name());
  for (const ModelVersion& version : versions) {
    response.add_versions(absl::StrCat(version.number));
  }
  response.set_platform(kPlatform);
  for (const int input : graph.inputs) {
    Describe(graph.values[input], *response.add_inputs());
  }
  for (const int output : graph.outputs) {
    Describe(graph.values[output], *response.add_outputs());
  }
  return WireMessage(response);
}

// For a ModelInput or a ModelOutput.
template <typename Tensor>
void Configure(const TensorInfo& info, bool batched, Tensor& tensor) {
  tensor.set_name(info.name);
  tensor.set_data_type(WireType(info.data_type));
  const std::vector<int64_t> shape = WireShape(info);
  tensor.mutable_dims()->Assign(shape.begin() + (batched ? 1 : 0), shape.end());
}

inference::ModelInput::Format FormatOf(Layout layout) {
  if (layout == Layout::kNhwc) return inference::ModelInput::FORMAT_NHWC;
  return layout == Layout::kNchw ? inference::ModelInput::FORMAT_NCHW
                                 : inference::ModelInput::FORMAT_NONE;
}

Reply ModelConfig(Engine& engine, const BatchOptions& batch,
                  const inference::ModelConfigRequest& request) {
  QCONV_ASSIGN_OR_RETURN(
      const ModelVersion found,
      FindModel(engine.models(), request.name(), request.version()));
  const Model& graph = *found.model->model();
  const bool batched = std::ranges::all_of(graph.inputs, [&](int input) {
    return graph.values[input].shape.front() == kAnySize;
  });
  inference::ModelConfigResponse response;
  inference::ModelConfig& config = *response.mutable_config();
  config.set_name(request.name());
  config.set_platform(kPlatform);
  if (batched) {
    config.set_max_batch_size(
        static_cast<int32_t>(MaxBatchSize(batch, engine.default_device())));
  }
  for (const int value : graph.inputs) {
    inference::ModelInput& input = *config.add_input();
    Configure(graph.values[value], batched, input);
    // A format describes three axes.
    if (batched) input.set_format(FormatOf(graph.values[value].layout));
  }
  for (const int value : graph.outputs) {
    Configure(graph.values[value], batched, *config.add_output());
  }
  inference::ModelDynamicBatching& batching =
      *config.mutable_dynamic_batching();
  batching.set_max_queue_delay_microseconds(
      std::chrono::floor<std::chrono::microseconds>(batch.delay).count());
  batching.set_priority_levels(kPriorityLevels);
  batching.set_default_priority_level(kNormalPriorityLevel);
  return WireMessage(response);
}

void SetDuration(int64_t count, int64_t nanoseconds,
                 inference::StatisticDuration* duration) {
  duration->set_count(count);
  duration->set_ns(nanoseconds);
}

Reply ModelStatistics(ModelStore& store,
                      const inference::ModelStatisticsRequest& request) {
  inference::ModelStatisticsResponse response;
  QCONV_ASSIGN_OR_RETURN(
      const std::vector<ModelVersion> versions,
      request.name().empty()
          ? store.AllVersions()
          : FindVersions(store, request.name(), request.version()));
  for (const ModelVersion& version : versions) {
    const RunTotals& totals = version.model->totals();
    inference::ModelStatistics& entry = *response.add_model_stats();
    entry.set_name(ListedName(version));
    entry.set_version(absl::StrCat(version.number));
    entry.set_last_inference(totals.last_run_unix_milliseconds);
    entry.set_inference_count(totals.images);
    entry.set_execution_count(totals.batches);
    inference::InferStatistics& times = *entry.mutable_inference_stats();
    const int64_t count = totals.successes;
    SetDuration(count, totals.success_nanoseconds, times.mutable_success());
    SetDuration(totals.failures, totals.failure_nanoseconds,
                times.mutable_fail());
    SetDuration(count, totals.queue_nanoseconds, times.mutable_queue());
    SetDuration(count, 0, times.mutable_compute_input());
    SetDuration(count, totals.compute_nanoseconds,
                times.mutable_compute_infer());
    SetDuration(count, 0, times.mutable_compute_output());
    SetDuration(0, 0, times.mutable_cache_hit());
    SetDuration(0, 0, times.mutable_cache_miss());
  }
  return WireMessage(response);
}

WireMessage ServerMetadata(const SharedMemory& shared_memory) {
  inference::ServerMetadataResponse response;
  response.set_name(kPlatform);
  response.set_version(kVersion);
  for (const char* const extension :
       {"binary_tensor_data", "classification", "model_configuration",
        "model_repository", "schedule_policy", "statistics"}) {
    response.add_extensions(extension);
  }
  if (shared_memory.enabled()) response.add_extensions("system_shared_memory");
  return WireMessage(response);
}

}  // namespace

const google::protobuf::ServiceDescriptor& InferenceServiceDescriptor() {
  return *inference::ModelInferRequest::descriptor()->file()->service(0);
}

absl::StatusOr<ModelVersion> FindModel(ModelStore& store,
                                       const std::string& name,
                                       std::string_view version) {
  using Kind = ModelReference::Kind;
  absl::StatusOr<ModelVersion> meant =
      store.FindVersion({HasIdForm(name) ? Kind::kId : Kind::kName, name});
  if (version.empty()) return meant;
  std::vector<ModelVersion> versions = store.VersionsOf(name);
  if (versions.empty()) {
    QCONV_ASSIGN_OR_RETURN(versions.emplace_back(), std::move(meant));
  }
  const std::optional<int64_t> number = ParseVersionNumber(version);
  std::vector<int64_t> numbers;
  for (ModelVersion& each : versions) {
    if (each.number == number) return std::move(each);
    numbers.push_back(each.number);
  }
  return absl::NotFoundError(absl::StrCat(
      "the version of the model ", Quoted(name), " is ", Quoted(version),
      "; expected none, or one of ", Text(numbers)));
}

void AddMetadataRpcs(Engine& engine, const BatchOptions& batch,
                     const SharedMemory& shared_memory,
                     const std::atomic<bool>& ready, Transport& transport) {
  transport.AddProbe(InferenceMethod("ServerLive"), [] {
    inference::ServerLiveResponse response;
    response.set_live(true);
    return WireMessage(response);
  });
  transport.AddProbe(InferenceMethod("ServerReady"), [&ready] {
    inference::ServerReadyResponse response;
    response.set_ready(ready);
    return WireMessage(response);
  });
  transport.AddUnary(
      InferenceMethod("ServerMetadata"),
      ParsingHandler<inference::ServerMetadataRequest>(
          [&shared_memory](PendingRequest& pending, const auto& /*request*/) {
            pending.Finish(ServerMetadata(shared_memory));
          }));
  ModelStore& store = engine.models();
  transport.AddUnary(InferenceMethod("ModelReady"),
                     StoreHandler(store, ModelReady));
  transport.AddUnary(InferenceMethod("ModelMetadata"),
                     StoreHandler(store, ModelMetadata));
  transport.AddUnary(
      InferenceMethod("ModelConfig"),
      ParsingHandler<inference::ModelConfigRequest>(
          [&engine, batch](PendingRequest& pending, const auto& request) {
            pending.Finish(ModelConfig(engine, batch, *request));
          }));
  transport.AddUnary(InferenceMethod("ModelStatistics"),
                     StoreHandler(store, ModelStatistics));
}

}  // namespace qconv::server
