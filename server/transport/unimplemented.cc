#include "server/transport/unimplemented.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace qconv::server {
namespace {

std::string_view AlternativeTo(std::string_view path) {
  constexpr struct {
    std::string_view word, alternative;
  } kAlternatives[] = {
      {"cudasharedmemory",
       "use system shared memory over gRPC, with --shared_memory"},
      {"systemsharedmemory", "use the same call over gRPC"},
      {"trace", "use --log_requests, and the metrics of --metrics_listen"},
      {"logging", "use --log_requests and --log_format"},
      {"logsettings", "use --log_requests and --log_format"},
      {"metrics", "the metrics are on the port of --metrics_listen"},
      {"generate", "use /v2/models/NAME/infer"},
      {"predict",
       "use ModelInfer of the Open Inference Protocol, which is "
       "/v2/models/NAME/infer over HTTP"},
  };
  for (const auto& [word, alternative] : kAlternatives) {
    if (absl::StrContainsIgnoreCase(path, word)) return alternative;
  }
  return "use qconv.v1.ConvService or inference.GRPCInferenceService over "
         "gRPC, or /v2/models/NAME/infer and the other paths under /v2 over "
         "HTTP";
}

}  // namespace

absl::Status Unimplemented(std::string_view path) {
  return absl::UnimplementedError(absl::StrCat(
      "the server has no ", Quoted(path), "; ", AlternativeTo(path)));
}

}  // namespace qconv::server
