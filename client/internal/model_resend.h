// Sends CallOptions::model to a server that lacks it. The model goes inside the
// run, because a token may have no right to CreateModel.

#ifndef QCONV_CLIENT_INTERNAL_MODEL_RESEND_H_
#define QCONV_CLIENT_INTERNAL_MODEL_RESEND_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/internal/retries.h"
#include "qconv/client.h"

namespace qconv::client_internal {

// Whether sending `model`, which may be null, would cure `status`.
bool LacksModel(const absl::Status& status, const v1::RunRequest& request,
                const v1::Model* model);

// The model goes without its name, so that a resend binds none.
v1::RunRequest WithModel(v1::RunRequest request, const v1::Model& model);

// If the target of `trail` has several addresses, moves `trail` to one that
// lacks the model, as gRPC would give the next call to another. Calls `then`.
void LeadToLackingReplica(Connection& connection, std::string model_id,
                          CallOptions options, std::shared_ptr<Trail> trail,
                          absl::AnyInvocable<void() &&> then);

// Refuses the outputs of any model but the one that was asked for.
absl::StatusOr<v1::RunResponse> CheckSameModel(
    std::string_view id, absl::StatusOr<v1::RunResponse> reply);

using SendRun = std::function<void(std::shared_ptr<const v1::RunRequest>,
                                   Callback<v1::RunResponse>)>;

// Sends `request`, and again with `model` if the server lacks it.
void RunWithModel(const SendRun& send, v1::RunRequest request,
                  std::shared_ptr<const v1::Model> model,
                  Callback<v1::RunResponse> done);

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_MODEL_RESEND_H_
