// One attempt at a run: in shared memory if it can be, and else by messages.

#ifndef QCONV_CLIENT_INTERNAL_RUN_ATTEMPT_H_
#define QCONV_CLIENT_INTERNAL_RUN_ATTEMPT_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/internal/connection.h"
#include "client/internal/model_resend.h"
#include "client/internal/retries.h"
#include "qconv/client.h"

namespace qconv::client_internal {

// For both of these, `send` sends a request once.
absl::StatusOr<v1::RunResponse> AttemptRun(
    Connection& connection, const CallOptions& options,
    absl::FunctionRef<absl::StatusOr<v1::RunResponse>(const v1::RunRequest&)>
        send,
    const v1::RunRequest& request);

// `retries` must last until `done` is called.
void AttemptRunAsync(Connection& connection, const Retries& retries,
                     const SendRun& send,
                     std::shared_ptr<const v1::RunRequest> request,
                     Callback<v1::RunResponse> done);

}  // namespace qconv::client_internal

#endif  // QCONV_CLIENT_INTERNAL_RUN_ATTEMPT_H_
