// Fuzzes the reading of an HTTP request: a path, a line break, JSON, and after
// a zero byte any binary tensors. It must give the same outcome however the
// body is sliced, and only messages that the RPC can parse.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_split.h"
#include "engine/support/quota.h"
#include "google/protobuf/message.h"
#include "server/http/request_decoder.h"
#include "server/http/routes.h"
#include "server/transport/wire.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/fuzz/slices.h"

namespace qconv::fuzz {
namespace {

// Returns the size of the RPC's message, or nothing if the body is refused.
std::optional<size_t> Decode(const server::Route& route, std::string_view body,
                             std::optional<int64_t> json_bytes,
                             size_t slice_size) {
  constexpr int64_t kLimit = 1 << 20;
  Quota quota(kLimit, "bytes");
  Reservation memory(quota);
  const absl::StatusOr<server::DecodedRequest> decoded = server::DecodeRequest(
      route, InSlices(body, slice_size), json_bytes, kLimit, memory);
  if (!decoded.ok()) {
    CHECK(absl::IsInvalidArgument(decoded.status())) << decoded.status();
    return std::nullopt;
  }
  const std::unique_ptr<google::protobuf::Message> message(
      google::protobuf::MessageFactory::generated_factory()
          ->GetPrototype(route.rpc->input_type())
          ->New());
  grpc::ByteBuffer bytes = decoded->message.ToByteBuffer();
  CHECK_OK(server::ParseMessage(bytes, *message).status());
  return message->ByteSizeLong();
}

}  // namespace

std::vector<std::string> Seeds() {
  const std::string infer = "/v2/models/m%20n/versions/2/infer\n";
  return {
      infer + R"({"id": "\u00e9", "parameters": {"priority": 1, "a": 0.5},
        "inputs": [{"name": "x", "datatype": "FP16", "shape": [1, 3],
                    "data": [[1e-3, "NaN", -Infinity]]},
                   {"datatype": "INT8", "shape": [2], "data": [-128, true]}],
        "outputs": [{"name": "y", "parameters": {"classification": 5}}]})",
      infer + R"({"inputs": [{"datatype": "UINT8", "shape": [3],
        "parameters": {"binary_data_size": 3}}]})" +
          '\0' + "abc",
      "/v2/repository/index\n{\"ready\": true}",
      "/v2/repository/models/m/load\n{\"parameters\": {\"a\": \"b\"}}",
      "/v2/models/m/config?a=b\n",
  };
}

bool Try(std::string_view input) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(input, absl::MaxSplits('\n', 1));
  const absl::StatusOr<server::Route> route = server::FindRoute(parts.first);
  if (!route.ok()) return false;
  std::string body(parts.second);
  std::optional<int64_t> json_bytes;
  if (const size_t zero = body.find('\0'); zero != std::string::npos) {
    body.erase(zero, 1);
    json_bytes = zero;
  }
  const auto whole = Decode(*route, body, json_bytes, body.size() + 1);
  CHECK(whole == Decode(*route, body, json_bytes, SliceSizeFor(input)));
  return whole.has_value();
}

}  // namespace qconv::fuzz
