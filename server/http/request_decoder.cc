#include "server/http/request_decoder.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/tensor/errors.h"
#include "inference/inference.pb.h"
#include "server/http/json_document.h"
#include "server/http/json_tensor.h"
#include "server/inference/tensors.h"

namespace qconv::server {
namespace {

namespace json = boost::json;
using InferRequest = inference::ModelInferRequest;

// However small --max_message_bytes is. A number takes some 50 bytes.
constexpr int64_t kLeastDocumentBytes = 64 << 20;
// These bound the message, which is counted only once it is whole.
constexpr size_t kMaxTensors = 8192;
constexpr size_t kMaxParameters = 32;
constexpr size_t kMaxAxes = 32;

// Hands out a body from its start on.
class Body {
 public:
  explicit Body(const grpc::ByteBuffer& bytes)
      : slices_(SlicesOf(bytes)), left_(static_cast<int64_t>(bytes.Length())) {}

  int64_t left() const { return left_; }

  // `count` is at most left().
  std::vector<grpc::Slice> Take(int64_t count) {
    std::vector<grpc::Slice> pieces;
    left_ -= count;
    while (count > 0) {
      grpc::Slice& slice = slices_[next_];
      const size_t size = std::min<size_t>(count, slice.size());
      pieces.push_back(slice.sub(0, size));
      slice = slice.sub(size, slice.size());
      if (slice.size() == 0) ++next_;
      count -= static_cast<int64_t>(size);
    }
    return pieces;
  }

  WireMessage TakeTensor(int64_t count) {
    WireMessage tensor;
    for (grpc::Slice& piece : Take(count)) tensor.Add(std::move(piece));
    return tensor;
  }

 private:
  std::vector<grpc::Slice> slices_;
  size_t next_ = 0;
  int64_t left_;
};

// Reads one JSON object. A member that is null counts as absent.
class Members {
 public:
  // Errors put `prefix` before a member's key. One that is not `known` is
  // refused, since it may ask for another result.
  static absl::StatusOr<Members> Of(
      const json::value& value, std::string_view name, std::string prefix,
      std::initializer_list<std::string_view> known) {
    if (!value.is_object())
      return WrongField(name, JsonText(value), "an object");
    for (const json::key_value_pair& member : value.get_object()) {
      const std::string_view key = member.key();
      if (member.value().is_null() || std::ranges::count(known, key) > 0)
        continue;
      return WrongField(absl::StrCat("a key of ", name), Quoted(key), "one of ",
                        absl::StrJoin(known, ", "));
    }
    return Members(value.get_object(), std::move(prefix));
  }

  // Null if it is absent.
  const json::value* Find(std::string_view key) const {
    const json::value* const value = object_->if_contains(key);
    return value == nullptr || value->is_null() ? nullptr : value;
  }

  absl::StatusOr<std::string_view> String(std::string_view key) const {
    const json::value* const value = Find(key);
    if (value == nullptr) return "";
    if (!value->is_string()) return Wrong(key, "a string");
    return std::string_view(value->get_string());
  }

  absl::StatusOr<std::span<const json::value>> List(std::string_view key,
                                                    size_t max_size) const {
    const json::value* const value = Find(key);
    if (value == nullptr) return std::span<const json::value>();
    if (!value->is_array() || value->get_array().size() > max_size) {
      return Wrong(key, absl::StrCat("an array of at most ", max_size));
    }
    return std::span(value->get_array().data(), value->get_array().size());
  }

  // The RPC decides which it takes.
  template <typename Parameter>
  absl::Status ReadParameters(
      google::protobuf::Map<std::string, Parameter>& parameters) const {
    const json::value* const given = Find("parameters");
    if (given == nullptr) return absl::OkStatus();
    if (!given->is_object() || given->get_object().size() > kMaxParameters) {
      return Wrong("parameters",
                   absl::StrCat("an object of at most ", kMaxParameters));
    }
    for (const auto& [key, value] : given->get_object()) {
      if (value.is_null()) continue;
      Parameter& parameter = parameters[std::string(key)];
      if (value.is_bool()) parameter.set_bool_param(value.get_bool());
      if (value.is_int64()) parameter.set_int64_param(value.get_int64());
      if (value.is_string()) {
        parameter.set_string_param(std::string_view(value.get_string()));
      }
      if constexpr (requires { parameter.double_param(); }) {
        if (value.is_uint64()) parameter.set_uint64_param(value.get_uint64());
        if (value.is_double()) parameter.set_double_param(value.get_double());
      }
    }
    return absl::OkStatus();
  }

  absl::Status Wrong(std::string_view key, std::string_view expected) const {
    const json::value* const value = Find(key);
    return WrongField(absl::StrCat(prefix_, key),
                      value == nullptr ? "absent" : JsonText(*value), expected);
  }

 private:
  Members(const json::object& object, std::string prefix)
      : object_(&object), prefix_(std::move(prefix)) {}

  const json::object* object_;
  std::string prefix_;
};

// Null if there is none.
const inference::InferParameter* ParameterOf(const auto& message,
                                             std::string_view key) {
  const auto found = message.parameters().find(key);
  return found == message.parameters().end() ? nullptr : &found->second;
}

// `prefix` is what the names of the message's fields begin with.
absl::StatusOr<bool> SwitchOf(const auto& message, std::string_view prefix,
                              std::string_view key, bool otherwise) {
  const inference::InferParameter* const value = ParameterOf(message, key);
  if (value == nullptr) return otherwise;
  if (value->has_bool_param()) return value->bool_param();
  return WrongField(absl::StrCat(prefix, "parameters[\"", key, "\"]"),
                    "of another type", "true or false");
}

// Returns its bytes.
absl::StatusOr<WireMessage> ReadInput(const json::value& value,
                                      const std::string& field, Body& body,
                                      Reservation& memory, InferInput& input) {
  QCONV_ASSIGN_OR_RETURN(
      const Members members,
      Members::Of(value, field, field + ".",
                  {"name", "datatype", "shape", "parameters", "data"}));
  QCONV_ASSIGN_OR_RETURN(*input.mutable_name(), members.String("name"));
  QCONV_ASSIGN_OR_RETURN(*input.mutable_datatype(), members.String("datatype"));
  QCONV_ASSIGN_OR_RETURN(const auto shape, members.List("shape", kMaxAxes));
  for (const json::value& size : shape) {
    if (!size.is_int64() || size.get_int64() < 1) {
      return WrongField(absl::StrCat(field, ".shape[", input.shape_size(), "]"),
                        JsonText(size), "a positive integer");
    }
    input.add_shape(size.get_int64());
  }
  QCONV_RETURN_IF_ERROR(members.ReadParameters(*input.mutable_parameters()));
  const json::value* const data = members.Find("data");
  const auto* const binary = ParameterOf(input, "binary_data_size");
  if ((data == nullptr) == (binary == nullptr)) {
    return members.Wrong("data", "either it or the parameter binary_data_size");
  }
  if (binary == nullptr) {
    absl::StatusOr<grpc::Slice> raw = ReadJsonTensor(*data, input, memory);
    if (absl::IsInvalidArgument(raw.status()))
      return WithPrefix(field, raw.status());
    QCONV_RETURN_IF_ERROR(raw.status());
    WireMessage tensor;
    tensor.Add(*std::move(raw));
    return tensor;
  }
  const int64_t size = binary->int64_param();
  if (size < 1 || size > body.left()) {
    return WrongField(field + ".parameters[\"binary_data_size\"]", size,
                      "1 to the ", body.left(),
                      " bytes that the body has left");
  }
  return body.TakeTensor(size);
}

absl::Status ReadOutput(const json::value& value, InferRequest& request,
                        ReplyForm& form) {
  const std::string field =
      absl::StrCat("outputs[", request.outputs_size(), "]");
  QCONV_ASSIGN_OR_RETURN(
      const Members members,
      Members::Of(value, field, field + ".", {"name", "parameters"}));
  InferRequest::InferRequestedOutputTensor& output = *request.add_outputs();
  QCONV_ASSIGN_OR_RETURN(*output.mutable_name(), members.String("name"));
  QCONV_RETURN_IF_ERROR(members.ReadParameters(*output.mutable_parameters()));
  QCONV_ASSIGN_OR_RETURN(
      const bool binary,
      SwitchOf(output, field + ".", "binary_data", form.others));
  form.named.push_back(binary);
  return absl::OkStatus();
}

// `root` is null for a body that is one tensor's bytes and nothing else.
absl::StatusOr<DecodedRequest> DecodeInference(const Route& route,
                                               const json::value* root,
                                               Body& body,
                                               Reservation& memory) {
  InferRequest request;
  request.set_model_name(route.model);
  request.set_model_version(route.version);
  ReplyForm form = {.others = true};
  std::vector<WireMessage> tensors;
  if (root == nullptr) {
    tensors.push_back(body.TakeTensor(body.left()));
  } else {
    // KServe's client repeats what the path says.
    QCONV_ASSIGN_OR_RETURN(const Members members,
                           Members::Of(*root, "the body", "",
                                       {"inputs", "outputs", "parameters", "id",
                                        "model_name", "model_version"}));
    QCONV_ASSIGN_OR_RETURN(*request.mutable_id(), members.String("id"));
    QCONV_RETURN_IF_ERROR(
        members.ReadParameters(*request.mutable_parameters()));
    QCONV_ASSIGN_OR_RETURN(form.others,
                           SwitchOf(request, "", "binary_data_output", false));
    QCONV_ASSIGN_OR_RETURN(const auto inputs,
                           members.List("inputs", kMaxTensors));
    for (const json::value& input : inputs) {
      const std::string field = absl::StrCat("inputs[", tensors.size(), "]");
      QCONV_ASSIGN_OR_RETURN(
          tensors.emplace_back(),
          ReadInput(input, field, body, memory, *request.add_inputs()));
    }
    QCONV_ASSIGN_OR_RETURN(const auto outputs,
                           members.List("outputs", kMaxTensors));
    for (const json::value& output : outputs) {
      QCONV_RETURN_IF_ERROR(ReadOutput(output, request, form));
    }
  }
  if (body.left() > 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the body has ", body.left(),
                     " bytes that no binary_data_size claims"));
  }
  WireMessage message(request);
  for (WireMessage& tensor : tensors) {
    message.AddField(InferRequest::kRawInputContentsFieldNumber,
                     std::move(tensor));
  }
  return DecodedRequest{std::move(message), std::move(form)};
}

// For a load or an unload, whose messages have the same fields.
absl::StatusOr<WireMessage> DecodeChange(const Route& route,
                                         const json::value& root) {
  inference::RepositoryModelLoadRequest request;
  request.set_model_name(route.model);
  QCONV_ASSIGN_OR_RETURN(const Members members,
                         Members::Of(root, "the body", "", {"parameters"}));
  QCONV_RETURN_IF_ERROR(members.ReadParameters(*request.mutable_parameters()));
  return WireMessage(request);
}

absl::StatusOr<WireMessage> DecodeIndex(const json::value& root) {
  QCONV_ASSIGN_OR_RETURN(const Members members,
                         Members::Of(root, "the body", "", {"ready"}));
  inference::RepositoryIndexRequest request;
  if (const json::value* const ready = members.Find("ready")) {
    if (!ready->is_bool()) return members.Wrong("ready", "true or false");
    request.set_ready(ready->get_bool());
  }
  return WireMessage(request);
}

// The message of every GET has these two fields, or none.
WireMessage DecodeQuery(const Route& route) {
  inference::ModelMetadataRequest request;
  request.set_name(route.model);
  request.set_version(route.version);
  return WireMessage(request);
}

}  // namespace

absl::StatusOr<DecodedRequest> DecodeRequest(const Route& route,
                                             const grpc::ByteBuffer& body,
                                             std::optional<int64_t> json_bytes,
                                             int64_t max_message_bytes,
                                             Reservation& memory) {
  if (route.method == "GET") return DecodedRequest{DecodeQuery(route)};
  Body rest(body);
  const bool infers = route.rpc->name() == "ModelInfer";
  if (infers && json_bytes == 0)
    return DecodeInference(route, nullptr, rest, memory);
  if (json_bytes > rest.left()) {
    return WrongField("Inference-Header-Content-Length", *json_bytes,
                      "at most the body's ", rest.left(), " bytes");
  }
  std::vector<grpc::Slice> text = rest.Take(json_bytes.value_or(rest.left()));
  if (text.empty()) text.emplace_back("{}");
  JsonDocument document(memory,
                        std::max(kLeastDocumentBytes, max_message_bytes));
  QCONV_RETURN_IF_ERROR(document.Parse(text));
  if (infers) return DecodeInference(route, &document.root(), rest, memory);
  QCONV_ASSIGN_OR_RETURN(WireMessage message,
                         route.model.empty()
                             ? DecodeIndex(document.root())
                             : DecodeChange(route, document.root()));
  return DecodedRequest{std::move(message)};
}

}  // namespace qconv::server
