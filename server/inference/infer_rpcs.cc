// ModelInfer and ModelStreamInfer.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/graph/graph.h"
#include "engine/support/overload.h"
#include "engine/tensor/errors.h"
#include "inference/inference.pb.h"
#include "server/inference/classification.h"
#include "server/inference/inference_service.h"
#include "server/inference/parameters.h"
#include "server/inference/tensors.h"
#include "server/rpc/computation.h"
#include "server/transport/requests.h"

namespace qconv::server {
namespace {

using Request = inference::ModelInferRequest;
using Response = inference::ModelInferResponse;

// Overload keeps its mark, and concerns no field.
absl::Status Within(std::string_view field, const absl::Status& status) {
  return IsOverload(status) ? status : WithPrefix(field, status);
}

// The places of `values` in their list, by name.
absl::flat_hash_map<std::string_view, size_t> PlacesOf(
    const Model& model, std::span<const int> values) {
  absl::flat_hash_map<std::string_view, size_t> places;
  for (size_t i = 0; i < values.size(); ++i) {
    places.emplace(model.values[values[i]].name, i);
  }
  return places;
}

class Inference final : public Computation {
 public:
  Inference(PendingRequest& pending, ModelVersion version,
            SharedMemory& shared_memory, std::shared_ptr<const Request> request,
            const RequestParameters& parameters, int64_t max_output_bytes)
      : Computation(pending, parameters.priority, version.model),
        version_(std::move(version)),
        shared_memory_(shared_memory),
        request_(std::move(request)),
        parameters_(parameters),
        max_output_bytes_(max_output_bytes) {}

 private:
  // What the request wants of one of outputs().
  struct Wish {
    // Its place in Request.outputs, if it is there.
    std::optional<int> place;
    std::optional<SharedRange> range;
    int64_t class_count = 0;
    std::optional<Classification> classification;
    // Where a BIT output is unpacked to, or where its classes are written.
    std::optional<TensorMemory> converted;
  };

  absl::StatusOr<RunSpec> Decode() override {
    RunSpec spec = {.device = parameters_.device};
    if (parameters_.timeout.count() > 0) {
      spec.deadline = pending().start() + parameters_.timeout;
    }
    QCONV_ASSIGN_OR_RETURN(spec.inputs, DecodeInputs());
    QCONV_ASSIGN_OR_RETURN(spec.selection, DecodeOutputs());
    return spec;
  }

  absl::StatusOr<std::vector<TensorView>> DecodeInputs() {
    const Model& declared = *model().model();
    const auto* given = &request_->inputs();
    // The raw form of the binary tensor extension describes nothing.
    google::protobuf::RepeatedPtrField<InferInput> deduced;
    if (given->empty() && request_->raw_input_contents_size() == 1) {
      absl::StatusOr<InferInput> input = DeduceInput(
          declared.input(0), std::ssize(request_->raw_input_contents(0)));
      if (!input.ok()) return WithPrefix("inputs[0]", input.status());
      deduced.Add(*std::move(input));
      given = &deduced;
    }
    if (std::cmp_not_equal(given->size(), declared.inputs.size())) {
      return WrongField("the number of inputs", given->size(), "the model's ",
                        declared.inputs.size());
    }
    auto unmatched = PlacesOf(declared, declared.inputs);
    std::vector<TensorView> inputs;
    for (const InferInput& input : *given) {
      const std::string field = absl::StrCat("inputs[", inputs.size(), "]");
      const auto match = unmatched.extract(input.name());
      if (match.empty()) {
        return WrongField(field + ".name", Quoted(input.name()),
                          "an input of the model not yet given, such as ",
                          Quoted(unmatched.begin()->first));
      }
      absl::StatusOr<TensorView> view = DecodeInput(
          input, declared.input(static_cast<int>(match.mapped())), field);
      if (!view.ok()) return Within(field, view.status());
      inputs.push_back(*std::move(view));
    }
    if (raw_count_ != request_->raw_input_contents_size()) {
      return WrongField("the size of raw_input_contents",
                        request_->raw_input_contents_size(), raw_count_,
                        ", one for each input that is not in shared memory");
    }
    return inputs;
  }

  // Errors from here to ReadWish name fields relative to the tensor.

  absl::StatusOr<TensorView> DecodeInput(const InferInput& input,
                                         const TensorInfo& declared,
                                         const std::string& field) {
    QCONV_ASSIGN_OR_RETURN(TensorInfo info, ReadInfo(input, declared));
    QCONV_ASSIGN_OR_RETURN(const std::span<const uint8_t> raw,
                           RawInput(input, info, field));
    if (std::cmp_not_equal(raw.size(), WireBytes(info))) {
      return WrongField("", absl::StrCat(raw.size(), " bytes"), WireBytes(info),
                        " for ", input.datatype(), " ", Text(WireShape(info)));
    }
    if (info.data_type != DataType::kBit) {
      return TensorView{std::move(info), raw};
    }
    QCONV_ASSIGN_OR_RETURN(const std::span<uint8_t> bits, Stage(info));
    PackBools(raw, info.bit_order, bits);
    return TensorView{std::move(info), bits};
  }

  absl::StatusOr<std::span<const uint8_t>> RawInput(const InferInput& input,
                                                    const TensorInfo& info,
                                                    const std::string& field) {
    Wish wish;
    QCONV_RETURN_IF_ERROR(ReadWish(input.parameters(), wish));
    if (wish.class_count > 0) {
      return WrongField(".parameters[\"classification\"]", wish.class_count,
                        "it only of an output");
    }
    std::optional<SharedRange>& range = wish.range;
    const auto& raws = request_->raw_input_contents();
    const inference::InferTensorContents& contents = input.contents();
    if (range.has_value() || !raws.empty()) {
      if (contents.ByteSizeLong() > 0) {
        return WrongField(".contents", "used",
                          "none with raw_input_contents or shared memory");
      }
      if (range.has_value()) {
        return shared_tensors().AddInput(field, *std::move(range));
      }
      if (raw_count_ == raws.size()) {
        return WrongField("", "past the end of raw_input_contents",
                          "an entry for each input not in shared memory");
      }
      const std::string& raw = raws[raw_count_++];
      return std::span(reinterpret_cast<const uint8_t*>(raw.data()),
                       raw.size());
    }
    QCONV_RETURN_IF_ERROR(CheckContents(contents, info));
    const std::span<const uint8_t> raw = RawContents(contents, info.data_type);
    if (!raw.empty()) return raw;
    QCONV_ASSIGN_OR_RETURN(const std::span<uint8_t> narrow, Stage(info));
    QCONV_RETURN_IF_ERROR(NarrowContents(contents, info.data_type, narrow));
    return narrow;
  }

  // Memory for an input that needs converting.
  absl::StatusOr<std::span<uint8_t>> Stage(const TensorInfo& info) {
    QCONV_ASSIGN_OR_RETURN(TensorMemory memory, Allocate(ByteSize(info)));
    return staged_.emplace_back(std::move(memory)).bytes;
  }

  absl::Status ReadWish(const Parameters& given, Wish& wish) {
    const auto spec = ReadTensorParameters(given);
    if (!spec.ok()) return WithPrefix(".", spec.status());
    wish.class_count = spec->class_count;
    if (!spec->range.has_value()) return absl::OkStatus();
    absl::StatusOr<SharedRange> range = shared_memory_.FindByName(
        pending().record(), *spec->range, kRegionParameters);
    if (!range.ok()) return WithPrefix(": ", range.status());
    wish.range = *std::move(range);
    return absl::OkStatus();
  }

  // Whatever is not an output of the model is asked of its nodes.
  absl::StatusOr<SelectionSpec> DecodeOutputs() {
    const Model& declared = *model().model();
    wishes_.resize(declared.outputs.size());
    SelectionSpec selection;
    if (request_->outputs().empty()) {
      for (size_t i = 0; i < wishes_.size(); ++i) order_.push_back(i);
      return selection;
    }
    auto places = PlacesOf(declared, declared.outputs);
    for (int i = 0; i < request_->outputs_size(); ++i) {
      const std::string& name = request_->outputs(i).name();
      const auto [entry, is_new] = places.emplace(name, wishes_.size());
      if (is_new) {
        wishes_.emplace_back();
        selection.tensors.push_back(name);
      }
      Wish& wish = wishes_[entry->second];
      if (wish.place.has_value() || (is_new && !HasNode(declared, name))) {
        return WrongField(absl::StrCat(OutputField(i), ".name"), Quoted(name),
                          "an output of the model, such as ",
                          Quoted(declared.output(0).name),
                          ", or of one of its nodes, and no duplicate");
      }
      const absl::Status read =
          ReadWish(request_->outputs(i).parameters(), wish);
      if (!read.ok()) return WithPrefix(OutputField(i), read);
      wish.place = i;
      order_.push_back(entry->second);
    }
    return selection;
  }

  static bool HasNode(const Model& model, std::string_view name) {
    const Graph& graph = *model.source;
    return std::ranges::any_of(graph.nodes, [&](const GraphNode& node) {
      return graph.tensors[node.output].name == name;
    });
  }

  static std::string OutputField(int place) {
    return absl::StrCat("outputs[", place, "]");
  }

  absl::StatusOr<TensorMemory> PlaceOutput(size_t index) override {
    const TensorInfo& info = outputs()[index];
    Wish& wish = wishes_[index];
    if (!wish.place.has_value() && !request_->outputs().empty()) {
      return Allocate(ByteSize(info));
    }
    int64_t size = WireBytes(info);
    if (wish.class_count > 0) {
      QCONV_ASSIGN_OR_RETURN(wish.classification,
                             Classification::Create(info, wish.class_count,
                                                    version_.labels.get()));
      size = wish.classification->MaxBytes();
    }
    // Unpacked bits and labels could pass what a message can hold.
    wire_bytes_ += size;
    QCONV_RETURN_IF_ERROR(CheckLimit("the size of the outputs", wire_bytes_,
                                     "max_output_bytes", max_output_bytes_));
    absl::StatusOr<TensorMemory> memory =
        wish.range.has_value()
            ? Share(OutputField(wish.place.value_or(0)), *wish.range, size)
            : Allocate(size);
    const bool converts =
        info.data_type == DataType::kBit || wish.classification.has_value();
    if (!memory.ok() || !converts) return memory;
    wish.converted = *std::move(memory);
    return Allocate(ByteSize(info));
  }

  WireMessage Encode(const RunStats& stats) override {
    Response response;
    response.set_model_name(request_->model_name());
    response.set_model_version(absl::StrCat(version_.number));
    response.set_id(request_->id());
    Parameters& parameters = *response.mutable_parameters();
    if (pending().on_stream()) {
      parameters["triton_final_response"].set_bool_param(true);
    }
    if (const auto warnings = Warnings(stats); !warnings.empty()) {
      parameters["warning"].set_string_param(absl::StrJoin(warnings, "\n"));
    }
    for (const size_t index : order_) {
      const TensorInfo& info = outputs()[index];
      Response::InferOutputTensor& output = *response.add_outputs();
      output.set_name(info.name);
      const auto& classes = wishes_[index].classification;
      output.set_datatype(classes ? "BYTES" : WireTypeName(info.data_type));
      for (const int64_t size : classes ? classes->shape() : WireShape(info)) {
        output.add_shape(size);
      }
    }
    WireMessage reply(response);
    for (const size_t index : order_) {
      reply.AddField(Response::kRawOutputContentsFieldNumber,
                     WireForm(output_memory(index), wishes_[index]));
    }
    return reply;
  }

  static grpc::Slice WireForm(TensorMemory& output, Wish& wish) {
    if (!wish.converted.has_value()) return std::move(output.slice);
    auto& [bytes, slice] = *wish.converted;
    if (wish.classification.has_value()) {
      return slice.sub(0, wish.classification->Write(output.bytes, bytes));
    }
    UnpackBools(output.bytes, bytes);
    return std::move(slice);
  }

  const ModelVersion version_;
  SharedMemory& shared_memory_;
  const std::shared_ptr<const Request> request_;
  const RequestParameters parameters_;
  const int64_t max_output_bytes_;
  // The entries of raw_input_contents that inputs have taken.
  int raw_count_ = 0;
  std::vector<TensorMemory> staged_;
  // Per output of the run.
  std::vector<Wish> wishes_;
  // The outputs of the run that the reply has.
  std::vector<size_t> order_;
  int64_t wire_bytes_ = 0;
};

absl::Status Infer(Engine& engine, SharedMemory& shared_memory,
                   PendingRequest& pending,
                   std::shared_ptr<const Request> request) {
  QCONV_ASSIGN_OR_RETURN(ModelVersion version,
                         FindModel(engine.models(), request->model_name(),
                                   request->model_version()));
  pending.CountFor(version.name);
  QCONV_ASSIGN_OR_RETURN(const RequestParameters parameters,
                         ReadRequestParameters(request->parameters()));
  QCONV_RETURN_IF_ERROR(Admit(pending, parameters.priority));
  Computation::Start(engine, std::make_shared<Inference>(
                                 pending, std::move(version), shared_memory,
                                 std::move(request), parameters,
                                 engine.limits().output_bytes));
  return absl::OkStatus();
}

Envelope MakeEnvelope(grpc::ByteBuffer& request) {
  return [id = PeekString(request, Request::kIdFieldNumber)](Reply reply) {
    inference::ModelStreamInferResponse response;
    if (reply.ok()) {
      WireMessage message;
      message.AddField(response.kInferResponseFieldNumber, *std::move(reply));
      return message;
    }
    response.set_error_message(
        reply.status().ToString(absl::StatusToStringMode::kWithNoExtraData));
    response.mutable_infer_response()->set_id(id);
    return WireMessage(response);
  };
}

}  // namespace

void AddInferRpcs(Engine& engine, SharedMemory& shared_memory,
                  Transport& transport) {
  const Handler handler = ParsingHandler<Request>(
      [&engine, &shared_memory](PendingRequest& pending, auto request) {
        absl::Status started =
            Infer(engine, shared_memory, pending, std::move(request));
        if (!started.ok()) pending.Finish(std::move(started));
      });
  transport.AddUnary(InferenceMethod("ModelInfer"), handler);
  transport.AddStream(InferenceMethod("ModelStreamInfer"), handler,
                      MakeEnvelope, ReplyOrder::kAsRequested);
}

}  // namespace qconv::server
