// The RPCs of ConvService that compute.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/support/overload.h"
#include "engine/support/priority.h"
#include "engine/tensor/errors.h"
#include "google/protobuf/io/coded_stream.h"
#include "proto/convert/convert.h"
#include "server/rpc/computation.h"
#include "server/rpc/conv_service.h"
#include "server/transport/requests.h"
#include "server/transport/rpc_status.h"

namespace qconv::server {
namespace {

// Parsing has refused unknown values.
Priority PriorityOf(v1::Priority priority) {
  if (priority == v1::PRIORITY_LOW) return Priority::kLow;
  return priority == v1::PRIORITY_HIGH ? Priority::kHigh : Priority::kNormal;
}

// Appends a tensor as the field `number`. Large data starts at a multiple of 8
// bytes from the start of `reply`, so that a client can use it where it lies.
void AddTensor(WireMessage& reply, int number, const TensorInfo& info,
               TensorMemory& memory) {
  constexpr size_t kMinAlignedBytes = 64 << 10;
  constexpr size_t kAlignment = 8;
  v1::Tensor description;
  ToProto(info, &description);
  const size_t size = memory.slice.size();
  if (size >= kMinAlignedBytes) {
    using google::protobuf::io::CodedOutputStream;
    // A one-byte tag and a length.
    const auto header = [](size_t length) {
      return 1 + CodedOutputStream::VarintSize64(length);
    };
    const size_t start = reply.ToByteBuffer().Length();
    const auto offset = [&] {
      const size_t head = description.ByteSizeLong() + header(size);
      return start + header(head + size) + head;
    };
    // The filler is an earlier `data`, which the real one replaces.
    while (offset() % kAlignment != 0) description.mutable_data()->push_back(0);
  }
  WireMessage tensor(description);
  if (size > 0) {
    tensor.AddField(v1::Tensor::kDataFieldNumber, std::move(memory.slice));
  }
  reply.AddField(number, std::move(tensor));
}

// What ConvolveResponse and RunResponse have in common.
template <typename Response>
Response ResponseWith(const RunStats& stats,
                      const std::vector<std::string>& warnings) {
  Response response;
  v1::Stats& proto = *response.mutable_stats();
  proto.set_device(stats.device);
  proto.set_kernel(stats.kernel);
  proto.set_batch_size(static_cast<int32_t>(stats.batch_size));
  *proto.mutable_queue_time() = ToDuration(stats.queue_time);
  *proto.mutable_compute_time() = ToDuration(stats.compute_time);
  response.mutable_warnings()->Assign(warnings.begin(), warnings.end());
  return response;
}

class LayerRun final : public Computation {
 public:
  LayerRun(PendingRequest& pending, ModelHandle model,
           std::shared_ptr<const v1::ConvolveRequest> request)
      : Computation(pending, PriorityOf(request->priority()), std::move(model)),
        request_(std::move(request)) {}

 private:
  absl::StatusOr<RunSpec> Decode() override {
    RunSpec spec = {.inputs = {FromProto(request_->input())},
                    .device = request_->device()};
    // There is nothing to match it with.
    spec.inputs.front().info.name.clear();
    return spec;
  }

  absl::StatusOr<TensorMemory> PlaceOutput(size_t index) override {
    return Allocate(ByteSize(outputs()[index]));
  }

  WireMessage Encode(const RunStats& stats) override {
    WireMessage reply(
        ResponseWith<v1::ConvolveResponse>(stats, Warnings(stats)));
    TensorInfo output = outputs().front();
    output.name.clear();
    AddTensor(reply, v1::ConvolveResponse::kOutputFieldNumber, output,
              output_memory(0));
    return reply;
  }

  const std::shared_ptr<const v1::ConvolveRequest> request_;
};

class ModelRun final : public Computation {
 public:
  ModelRun(PendingRequest& pending, ModelHandle model,
           SharedMemory& shared_memory,
           std::shared_ptr<const v1::RunRequest> request)
      : Computation(pending, PriorityOf(request->priority()), std::move(model)),
        shared_memory_(shared_memory),
        request_(std::move(request)) {}

 private:
  using Ranges = google::protobuf::RepeatedPtrField<v1::SharedMemoryRange>;

  static absl::Status CheckCount(std::string_view field, const Ranges& ranges,
                                 size_t tensor_count) {
    if (ranges.empty() || std::cmp_equal(ranges.size(), tensor_count)) {
      return absl::OkStatus();
    }
    return WrongField(absl::StrCat("the size of ", field), ranges.size(),
                      "0 or ", tensor_count, ", one for each tensor");
  }

  static bool IsShared(const Ranges& ranges, int index) {
    if (index >= ranges.size()) return false;
    const v1::SharedMemoryRange& range = ranges[index];
    return !range.key().empty() || range.offset() != 0 ||
           range.size_bytes() != 0;
  }

  absl::StatusOr<SharedRange> Find(std::string_view field,
                                   const v1::SharedMemoryRange& range) {
    absl::StatusOr<SharedRange> found = shared_memory_.FindByKey(
        pending().record(), {range.key(), range.offset(), range.size_bytes()},
        {"key", "offset", "size_bytes"});
    if (found.ok() || IsOverload(found.status())) return found;
    return WithPrefix(absl::StrCat(field, ": "), found.status());
  }

  absl::StatusOr<RunSpec> Decode() override {
    const Ranges& ranges = request_->input_memory();
    QCONV_RETURN_IF_ERROR(
        CheckCount("input_memory", ranges, request_->inputs_size()));
    QCONV_RETURN_IF_ERROR(CheckCount("output_memory", request_->output_memory(),
                                     model().model()->outputs.size()));
    RunSpec spec = {.device = request_->device(),
                    .selection = FromProto(request_->inspection()),
                    .has_model = request_->has_model(),
                    .times = request_->inspection().times()};
    spec.inputs.reserve(request_->inputs_size());
    for (int i = 0; i < request_->inputs_size(); ++i) {
      TensorView& input =
          spec.inputs.emplace_back(FromProto(request_->inputs(i)));
      if (!IsShared(ranges, i)) continue;
      std::string field = absl::StrCat("input_memory[", i, "]");
      if (!input.data.empty()) {
        return WrongField(absl::StrCat("inputs[", i, "].data"),
                          absl::StrCat(input.data.size(), " bytes"),
                          "none with ", field);
      }
      QCONV_ASSIGN_OR_RETURN(SharedRange range, Find(field, ranges[i]));
      input.data =
          shared_tensors().AddInput(std::move(field), std::move(range));
    }
    return spec;
  }

  absl::StatusOr<TensorMemory> PlaceOutput(size_t index) override {
    const int64_t size_bytes = ByteSize(outputs()[index]);
    const Ranges& ranges = request_->output_memory();
    const int i = static_cast<int>(index);
    if (!IsShared(ranges, i)) return Allocate(size_bytes);
    std::string field = absl::StrCat("output_memory[", i, "]");
    QCONV_ASSIGN_OR_RETURN(SharedRange range, Find(field, ranges[i]));
    return Share(std::move(field), std::move(range), size_bytes);
  }

  WireMessage Encode(const RunStats& stats) override {
    auto response = ResponseWith<v1::RunResponse>(stats, Warnings(stats));
    response.set_model_id(model().id());
    AddNodeTimes(response);
    WireMessage reply(response);
    for (size_t i = 0; i < outputs().size(); ++i) {
      AddTensor(reply, FieldOf(i), outputs()[i], output_memory(i));
    }
    return reply;
  }

  int FieldOf(size_t output) const {
    if (output < model().model()->outputs.size()) {
      return v1::RunResponse::kOutputsFieldNumber;
    }
    const size_t accumulators = request_->inspection().accumulators_size();
    return output < outputs().size() - accumulators
               ? v1::RunResponse::kTensorsFieldNumber
               : v1::RunResponse::kAccumulatorsFieldNumber;
  }

  void AddNodeTimes(v1::RunResponse& response) const {
    for (const KernelTime& time : times()) {
      v1::NodeTime& entry = *response.add_node_times();
      for (const Operation& operation :
           std::span(selected().operations)
               .subspan(time.operations.first, time.operations.count)) {
        for (const int node : operation.nodes) {
          entry.add_nodes(selected().NodeName(node));
        }
      }
      entry.set_kernel(time.kernel);
      *entry.mutable_time() = ToDuration(time.time);
    }
  }

  SharedMemory& shared_memory_;
  const std::shared_ptr<const v1::RunRequest> request_;
};

void Convolve(Engine& engine, ModelLoader& loader, PendingRequest& pending,
              const std::shared_ptr<const v1::ConvolveRequest>& request) {
  absl::Status admitted = Admit(pending, PriorityOf(request->priority()));
  if (!admitted.ok()) return pending.Finish(std::move(admitted));
  loader.LoadLayer(
      *request, pending.cancellation(),
      [&engine, &pending, request](absl::StatusOr<ModelHandle> model) {
        if (!model.ok()) return pending.Finish(model.status());
        Computation::Start(engine, std::make_shared<LayerRun>(
                                       pending, *std::move(model), request));
      });
}

// The model that `request` refers to, among those that `caller` may run.
absl::StatusOr<ModelVersion> FindRunnable(Engine& engine, const Caller& caller,
                                          const v1::RunRequest& request) {
  QCONV_ASSIGN_OR_RETURN(const ModelReference reference, ReferenceIn(request));
  absl::StatusOr<ModelVersion> created = engine.models().FindVersion(reference);
  // Inspecting a model that was only sent takes the model itself, and NOT_FOUND
  // has clients send it.
  if (created.ok() || !FromProto(request.inspection()).empty()) return created;
  // Layers and inspection variants are in this cache too, with no sender.
  absl::StatusOr<ModelVersion> sent = engine.layers().FindVersion(reference);
  return sent.ok() && sent->model->HasSender(caller.token) ? sent : created;
}

void Run(Engine& engine, ModelLoader& loader, SharedMemory& shared_memory,
         PendingRequest& pending,
         const std::shared_ptr<const v1::RunRequest>& request) {
  const Caller caller = pending.record().caller();
  ModelVersion held;
  if (!request->has_model()) {
    absl::StatusOr<ModelVersion> found = FindRunnable(engine, caller, *request);
    if (!found.ok()) return pending.Finish(found.status());
    held = *std::move(found);
  }
  pending.CountFor(held.name);
  absl::Status admitted = Admit(pending, PriorityOf(request->priority()));
  if (!admitted.ok()) return pending.Finish(std::move(admitted));
  const bool may_create = caller.role == Role::kAdmin;
  auto compute = [&engine, &shared_memory, &pending, request, caller,
                  may_create](absl::StatusOr<ModelHandle> model) {
    if (!model.ok()) return pending.Finish(model.status());
    if (request->has_model() && !may_create) (*model)->AddSender(caller.token);
    Computation::Start(engine,
                       std::make_shared<ModelRun>(pending, *std::move(model),
                                                  shared_memory, request));
  };
  if (!request->has_model()) return compute(std::move(held.model));
  loader.LoadModel(
      request->model(),
      {.retention = may_create ? Retention::kCreated : Retention::kLayer,
       .device = request->device(),
       .cancellation = pending.cancellation()},
      std::move(compute));
}

Envelope MakeRunStreamEnvelope(grpc::ByteBuffer& request) {
  const int64_t id = PeekInteger(request, v1::RunStreamRequest::kIdFieldNumber);
  return [id](Reply reply) {
    v1::RunStreamResponse response;
    response.set_id(id);
    v1::StreamStatus& status = *response.mutable_status();
    status.set_code(reply.status().raw_code());
    status.set_message(reply.status().message());
    if (IsOverload(reply.status())) {
      *status.mutable_retry_delay() = ToDuration(kRetryDelay);
    }
    WireMessage message(response);
    if (reply.ok()) {
      message.AddField(v1::RunStreamResponse::kResponseFieldNumber,
                       *std::move(reply));
    }
    return message;
  };
}

}  // namespace

void AddRunRpcs(Engine& engine, ModelLoader& loader,
                SharedMemory& shared_memory, Transport& transport) {
  transport.AddUnary(
      ConvMethod("Convolve"),
      ParsingHandler<v1::ConvolveRequest>(
          [&engine, &loader](PendingRequest& pending, const auto& request) {
            Convolve(engine, loader, pending, request);
          }));
  transport.AddUnary(ConvMethod("Run"),
                     ParsingHandler<v1::RunRequest>(
                         [&engine, &loader, &shared_memory](
                             PendingRequest& pending, const auto& request) {
                           Run(engine, loader, shared_memory, pending, request);
                         }));
  transport.AddStream(ConvMethod("RunStream"),
                      ParsingHandler<v1::RunStreamRequest>(
                          [&engine, &loader, &shared_memory](
                              PendingRequest& pending, const auto& message) {
                            Run(engine, loader, shared_memory, pending,
                                {message, &message->request()});
                          }),
                      MakeRunStreamEnvelope, ReplyOrder::kAsFinished);
}

}  // namespace qconv::server
