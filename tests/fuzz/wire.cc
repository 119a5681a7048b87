// Fuzzes the server's own reading of the wire format. It must give the same
// message however the bytes are sliced, and the one that generated code gives.

#include "server/transport/wire.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "google/protobuf/text_format.h"
#include "inference/inference.pb.h"
#include "qconv/v1/conv_service.pb.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/fuzz/slices.h"
#include "utf8_validity.h"

namespace qconv::fuzz {
namespace {

using inference::ModelInferRequest;
using v1::RunStreamRequest;

template <typename Message>
std::string Encoded(std::string_view text) {
  Message message;
  CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message.SerializeAsString();
}

bool Parse(std::string_view bytes, size_t slice_size,
           google::protobuf::Message& message) {
  grpc::ByteBuffer buffer = InSlices(bytes, slice_size);
  const absl::Status status = server::ParseMessage(buffer, message).status();
  CHECK(status.ok() || absl::IsInvalidArgument(status) ||
        absl::IsResourceExhausted(status))
      << status;
  return status.ok();
}

bool TryRun(std::string_view input, size_t slice_size) {
  grpc::ByteBuffer buffer = InSlices(input, slice_size);
  const auto id = server::PeekInteger(buffer, RunStreamRequest::kIdFieldNumber);
  RunStreamRequest whole;
  RunStreamRequest sliced;
  const bool accepted = Parse(input, input.size() + 1, whole);
  CHECK_EQ(Parse(input, slice_size, sliced), accepted);
  if (!accepted) return false;
  CHECK(sliced.SerializeAsString() == whole.SerializeAsString());

  // Generated code is stricter about padded tags and lengths.
  RunStreamRequest generated;
  if (!generated.ParseFromString(input)) return true;
  CHECK(whole.SerializeAsString() == generated.SerializeAsString());
  // A longer input may have its id past the fields that are peeked at.
  constexpr size_t kMaxPeekedBytes = 1024;
  if (input.size() <= kMaxPeekedBytes) CHECK_EQ(id, generated.id());
  return true;
}

// This request has maps and repeated bytes, which the native ones lack.
bool TryInference(std::string_view input, size_t slice_size) {
  grpc::ByteBuffer buffer = InSlices(input, slice_size);
  CHECK(utf8_range::IsStructurallyValid(
      server::PeekString(buffer, ModelInferRequest::kIdFieldNumber)));
  ModelInferRequest parsed;
  if (!Parse(input, slice_size, parsed)) return false;
  ModelInferRequest generated;
  if (!generated.ParseFromString(input)) return true;
  CHECK_EQ(parsed.parameters().size(), generated.parameters().size());
  CHECK(std::ranges::equal(parsed.raw_input_contents(),
                           generated.raw_input_contents()));
  return true;
}

}  // namespace

std::vector<std::string> Seeds() {
  return {
      Encoded<RunStreamRequest>(R"pb(
        id: -5
        request {
          model {
            nodes {
              inputs: [ "a", "b" ]
              conv {
                weights { data: "\001\377" }
                shifts: [ -3, 4 ]
              }
            }
          }
          inputs {
            shape: [ 1, 300 ]
            data: "0123456789"
            quantization { scales: 0.5 }
          }
        })pb"),
      Encoded<RunStreamRequest>(R"pb(
        request {
          model_name: "m"
          inspection { all_tensors: true }
        })pb"),
      Encoded<ModelInferRequest>(R"pb(
        model_name: "m"
        id: "7"
        parameters {
          key: "priority"
          value { int64_param: 1 }
        }
        inputs {
          name: "x"
          shape: [ 1, 2 ]
          contents { fp32_contents: [ 1, 2 ] }
        }
        raw_input_contents: [ "ab", "" ])pb"),
  };
}

bool Try(std::string_view input) {
  const size_t slice_size = SliceSizeFor(input);
  const bool is_run = TryRun(input, slice_size);
  return TryInference(input, slice_size) || is_run;
}

}  // namespace qconv::fuzz
