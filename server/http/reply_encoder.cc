#include "server/http/reply_encoder.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/message.h"
#include "inference/inference.pb.h"
#include "server/http/json_string.h"
#include "server/http/messages.h"
#include "server/inference/tensors.h"

namespace qconv::server {
namespace {

using Output = inference::ModelInferResponse::InferOutputTensor;
using Bytes = std::span<const uint8_t>;

Bytes BytesOf(const grpc::Slice& slice) {
  return {slice.begin(), slice.size()};
}

// The most that AppendElements writes.
int64_t MaxTextBytes(const Output& output, Bytes raw) {
  const DataType type = TypeOfWireName(output.datatype());
  // As in "false," and "\u001b".
  if (type == DataType::kUnspecified || type == DataType::kBit) {
    return 6 * std::ssize(raw);
  }
  return WithWireElement(type, [raw]<typename Element>(Element) -> int64_t {
    // With a sign and a comma.
    constexpr int64_t kEach = std::is_integral_v<Element>
                                  ? std::numeric_limits<Element>::digits10 + 3
                                  : 16;
    return kEach * std::ssize(ElementsIn<Element>(raw));
  });
}

template <typename Number>
void AppendNumber(Number number, std::string& json) {
  if (std::isnan(number)) {
    json += "\"NaN\"";
  } else if (std::isinf(number)) {
    json += number > 0 ? "\"Infinity\"" : "\"-Infinity\"";
  } else if (number == 0 && std::signbit(number)) {
    json += "-0.0";  // Parsers take -0 for an integer, which has no sign.
  } else {
    std::array<char, 24> text{};
    json.append(
        text.data(),
        std::to_chars(text.data(), text.data() + text.size(), number).ptr);
  }
}

// With a comma after each.
void AppendElements(const Output& output, Bytes raw, std::string& json) {
  const DataType type = TypeOfWireName(output.datatype());
  if (type == DataType::kUnspecified) {
    // BYTES: each has its length before it.
    for (uint32_t size = 0; !raw.empty();
         raw = raw.subspan(sizeof(size) + size)) {
      std::memcpy(&size, raw.data(), sizeof(size));
      const auto* const text =
          reinterpret_cast<const char*>(&raw[sizeof(size)]);
      absl::StrAppend(&json, JsonString({text, size}), ",");
    }
  } else if (type == DataType::kBit) {
    for (const uint8_t bit : raw) json += bit != 0 ? "true," : "false,";
  } else {
    WithWireElement(type, [&]<typename Element>(Element) {
      for (const Element element : ElementsIn<Element>(raw)) {
        AppendNumber(Widened(element), json);
        json += ',';
      }
    });
  }
}

// Ends a list whose entries each have a comma after them.
void CloseList(std::string& json) {
  if (json.ends_with(',')) json.pop_back();
  json += ']';
}

absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  options.unquote_int64_if_possible = true;
  std::string json;
  QCONV_RETURN_IF_ERROR(
      google::protobuf::json::MessageToJsonString(message, &json, options));
  return PrintableJson(json);
}

// REST leaves out the wrappers of a configuration and of the index.
absl::StatusOr<std::string> RestForm(const google::protobuf::Message& reply) {
  using google::protobuf::DynamicCastMessage;
  if (const auto* const wrapper =
          DynamicCastMessage<inference::ModelConfigResponse>(&reply)) {
    return ToJson(wrapper->config());
  }
  const auto* const index =
      DynamicCastMessage<inference::RepositoryIndexResponse>(&reply);
  if (index == nullptr) return ToJson(reply);
  std::string json = "[";
  for (const auto& model : index->models()) {
    QCONV_ASSIGN_OR_RETURN(const std::string entry, ToJson(model));
    absl::StrAppend(&json, entry, ",");
  }
  CloseList(json);
  return json;
}

}  // namespace

absl::StatusOr<EncodedReply> EncodeInference(const WireMessage& reply,
                                             const ReplyForm& form,
                                             int64_t max_text_bytes,
                                             Reservation& memory) {
  inference::ModelInferResponse response;
  CHECK(response.ParseFromString(reply.head()));
  int64_t text_bytes = 0;
  for (int i = 0; i < response.outputs_size(); ++i) {
    if (form.IsBinary(i)) continue;
    text_bytes +=
        MaxTextBytes(response.outputs(i), BytesOf(reply.added_field(i)));
  }
  if (text_bytes > max_text_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("as JSON the outputs may take ", text_bytes,
                     " bytes, past --max_output_bytes; set the parameter "
                     "binary_data_output"));
  }
  QCONV_RETURN_IF_ERROR(memory.Grow(text_bytes));

  std::string json =
      absl::StrCat("{\"model_name\":", JsonString(response.model_name()),
                   ",\"model_version\":", JsonString(response.model_version()));
  if (!response.id().empty()) {
    absl::StrAppend(&json, ",\"id\":", JsonString(response.id()));
  }
  if (const auto warning = response.parameters().find("warning");
      warning != response.parameters().end()) {
    absl::StrAppend(&json, ",\"parameters\":{\"warning\":",
                    JsonString(warning->second.string_param()), "}");
  }
  json += ",\"outputs\":[";
  // With room for what describes them, so that it is never copied.
  json.reserve(json.size() + text_bytes + 32 * reply.head().size());
  std::vector<grpc::Slice> tensors;
  for (int i = 0; i < response.outputs_size(); ++i) {
    const Output& output = response.outputs(i);
    const grpc::Slice& raw = reply.added_field(i);
    absl::StrAppend(&json, "{\"name\":", JsonString(output.name()),
                    ",\"datatype\":\"", output.datatype(), "\",\"shape\":[",
                    absl::StrJoin(output.shape(), ","), "],");
    if (form.IsBinary(i)) {
      absl::StrAppend(&json,
                      "\"parameters\":{\"binary_data_size\":", raw.size(), "}");
      tensors.push_back(raw);
    } else {
      json += "\"data\":[";
      AppendElements(output, BytesOf(raw), json);
      CloseList(json);
    }
    json += "},";
  }
  CloseList(json);
  json += '}';

  EncodedReply encoded;
  if (!tensors.empty()) encoded.json_bytes = std::ssize(json);
  encoded.body.Add(ToSlice(std::move(json)));
  for (grpc::Slice& tensor : tensors) encoded.body.Add(std::move(tensor));
  return encoded;
}

absl::StatusOr<EncodedReply> EncodeMessage(
    const google::protobuf::MethodDescriptor& rpc, const WireMessage& reply) {
  const std::unique_ptr<google::protobuf::Message> message(
      google::protobuf::MessageFactory::generated_factory()
          ->GetPrototype(rpc.output_type())
          ->New());
  CHECK(message->ParseFromString(reply.head()));
  QCONV_ASSIGN_OR_RETURN(std::string json, RestForm(*message));
  EncodedReply encoded;
  encoded.body.Add(ToSlice(std::move(json)));
  const auto* const ready = rpc.output_type()->FindFieldByName("ready");
  if (ready != nullptr && !message->GetReflection()->GetBool(*message, ready)) {
    encoded.status = 400;
  }
  return encoded;
}

}  // namespace qconv::server
