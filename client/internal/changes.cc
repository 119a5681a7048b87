#include "client/internal/changes.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace qconv::client_internal {

absl::StatusOr<v1::ModelInfo> Combine(
    const std::vector<v1::ModelInfo>& replies) {
  return replies.front();
}

absl::StatusOr<v1::SetModelNameResponse> Combine(
    const std::vector<v1::SetModelNameResponse>& replies) {
  const std::string& id = replies.front().model().id();
  for (const v1::SetModelNameResponse& reply : replies) {
    if (reply.model().id() == id) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "model_name means ", Quoted(id), " on one replica and ",
        Quoted(reply.model().id()),
        " on another, and now so does the new name; set both by model_id"));
  }
  // A replica where the name has really moved knows the way back.
  return std::ranges::min(
      replies, {}, [&id](const v1::SetModelNameResponse& reply) {
        const std::string& previous = reply.previous_model_id();
        return std::pair(previous == id, previous.empty());
      });
}

absl::StatusOr<v1::DeleteModelResponse> Combine(
    const std::vector<v1::DeleteModelResponse>& replies) {
  return replies.front();
}

}  // namespace qconv::client_internal
