#include "server/http/routes.h"

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/tensor/errors.h"
#include "server/inference/inference_service.h"
#include "server/transport/unimplemented.h"
#include "utf8_validity.h"

namespace qconv::server {
namespace {

using Segments = std::vector<std::string_view>;

// The first that matches counts. The stars are a model, and then its version.
constexpr struct {
  std::string_view method, path, rpc;
} kRoutes[] = {
    {"POST", "/v2/models/*/infer", "ModelInfer"},
    {"POST", "/v2/models/*/versions/*/infer", "ModelInfer"},
    {"GET", "/v2", "ServerMetadata"},
    {"GET", "/v2/health/live", "ServerLive"},
    {"GET", "/v2/health/ready", "ServerReady"},
    {"GET", "/v2/models/stats", "ModelStatistics"},
    {"GET", "/v2/models/*", "ModelMetadata"},
    {"GET", "/v2/models/*/versions/*", "ModelMetadata"},
    {"GET", "/v2/models/*/ready", "ModelReady"},
    {"GET", "/v2/models/*/versions/*/ready", "ModelReady"},
    {"GET", "/v2/models/*/config", "ModelConfig"},
    {"GET", "/v2/models/*/versions/*/config", "ModelConfig"},
    {"GET", "/v2/models/*/stats", "ModelStatistics"},
    {"GET", "/v2/models/*/versions/*/stats", "ModelStatistics"},
    {"POST", "/v2/repository/index", "RepositoryIndex"},
    {"POST", "/v2/repository/models/*/load", "RepositoryModelLoad"},
    {"POST", "/v2/repository/models/*/unload", "RepositoryModelUnload"},
};

// What the stars of `pattern` stand for, and empty ones for the rest of two.
std::optional<Segments> Match(std::string_view pattern, const Segments& path) {
  Segments stars;
  size_t count = 0;
  for (const std::string_view wanted :
       absl::StrSplit(pattern, '/', absl::SkipEmpty())) {
    if (count == path.size()) return std::nullopt;
    const std::string_view given = path[count++];
    if (wanted == "*") {
      stars.push_back(given);
    } else if (wanted != given) {
      return std::nullopt;
    }
  }
  if (count < path.size()) return std::nullopt;
  stars.resize(2);
  return stars;
}

absl::StatusOr<std::string> Unescaped(std::string_view segment) {
  std::string text;
  bool valid = true;
  for (size_t i = 0; valid && i < segment.size(); ++i) {
    std::string byte(1, segment[i]);
    if (byte == "%") {
      valid = i + 2 < segment.size() &&
              absl::HexStringToBytes(segment.substr(i + 1, 2), &byte);
      i += 2;
    }
    text += byte;
  }
  if (valid && utf8_range::IsStructurallyValid(text)) return text;
  return WrongField("a part of the path", Quoted(segment),
                    "UTF-8, with escapes such as %20");
}

}  // namespace

absl::StatusOr<Route> FindRoute(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  const Segments segments = absl::StrSplit(path, '/', absl::SkipEmpty());
  for (const auto& [method, pattern, rpc] : kRoutes) {
    const std::optional<Segments> stars = Match(pattern, segments);
    if (!stars.has_value()) continue;
    Route route = {&InferenceMethod(rpc), method};
    QCONV_ASSIGN_OR_RETURN(route.model, Unescaped(stars->front()));
    QCONV_ASSIGN_OR_RETURN(route.version, Unescaped(stars->back()));
    return route;
  }
  return Unimplemented(path);
}

}  // namespace qconv::server
