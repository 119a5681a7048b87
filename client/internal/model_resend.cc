#include "client/internal/model_resend.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/text.h"
#include "client/internal/async_call.h"
#include "client/internal/gather.h"
#include "client/internal/replicas.h"

namespace qconv::client_internal {
namespace {

// A run waits this long at most for replicas to say whether they hold a model.
constexpr absl::Duration kSearchTime = absl::Seconds(1);

// Gives `done` one of `replicas` that lacks the model, or null.
void PickLacking(Connection& connection, const std::vector<Replica>& replicas,
                 const std::string& model_id, const CallOptions& options,
                 const std::stop_token& closing,
                 Then<std::shared_ptr<Target>> done) {
  if (replicas.size() == 1) return std::move(done)(nullptr);
  const auto request = std::make_shared<v1::GetModelRequest>();
  request->set_model_id(model_id);
  const auto ask = [&](const Replica& replica,
                       Then<std::shared_ptr<Target>> asked) {
    const std::shared_ptr<Target> target = connection.Open(replica);
    SendOnce<v1::GetModelRequest, v1::ModelInfo>(
        connection, *target, &Async::GetModel, *request, options, closing,
        [request, target, asked = std::move(asked)](
            const absl::StatusOr<v1::ModelInfo>& reply) mutable {
          std::move(asked)(absl::IsNotFound(reply.status()) ? target : nullptr);
        });
  };
  Gather<std::shared_ptr<Target>>(
      replicas, ask,
      [done = std::move(done)](
          std::vector<std::shared_ptr<Target>> lacking) mutable {
        std::erase(lacking, nullptr);
        std::ranges::shuffle(lacking, absl::InsecureBitGen());
        std::move(done)(lacking.empty() ? nullptr : lacking.front());
      });
}

}  // namespace

bool LacksModel(const absl::Status& status, const v1::RunRequest& request,
                const v1::Model* model) {
  return absl::IsNotFound(status) && request.has_model_id() && model != nullptr;
}

v1::RunRequest WithModel(v1::RunRequest request, const v1::Model& model) {
  *request.mutable_model() = model;
  // The name may have been moved or deleted since, and must not come back.
  request.mutable_model()->clear_name();
  return request;
}

void LeadToLackingReplica(Connection& connection, std::string model_id,
                          CallOptions options, std::shared_ptr<Trail> trail,
                          absl::AnyInvocable<void() &&> then) {
  const std::string name = trail->target->name;
  if (!MayHaveSeveral(name)) return std::move(then)();
  options.deadline = std::min(options.deadline, absl::Now() + kSearchTime);
  options.wait_for_ready = false;
  const std::stop_token closing = connection.BeginAsyncCall();
  auto follow = [&connection, trail = std::move(trail), then = std::move(then)](
                    std::shared_ptr<Target> lacking) mutable {
    if (lacking != nullptr) *trail = {lacking.get(), std::move(lacking)};
    std::exchange(then, nullptr)();
    connection.EndAsyncCall();
  };
  FindReplicas({name}, options, closing,
               [&connection, model_id = std::move(model_id), options, closing,
                follow = std::move(follow)](
                   const std::vector<Replica>& replicas) mutable {
                 PickLacking(connection, replicas, model_id, options, closing,
                             std::move(follow));
               });
}

absl::StatusOr<v1::RunResponse> CheckSameModel(
    std::string_view id, absl::StatusOr<v1::RunResponse> reply) {
  if (!reply.ok() || reply->model_id() == id) return reply;
  return absl::NotFoundError(
      absl::StrCat("the server has no model with the id ", Quoted(id),
                   ", and CallOptions.model is ", Quoted(reply->model_id())));
}

void RunWithModel(const SendRun& send, v1::RunRequest request,
                  std::shared_ptr<const v1::Model> model,
                  Callback<v1::RunResponse> done) {
  using Reply = absl::StatusOr<v1::RunResponse>;
  auto run = std::make_shared<const v1::RunRequest>(std::move(request));
  if (model == nullptr) return send(std::move(run), std::move(done));
  send(run, [send, run, model = std::move(model),
             done = std::move(done)](Reply reply) mutable {
    if (!LacksModel(reply.status(), *run, model.get())) {
      return std::move(done)(std::move(reply));
    }
    send(std::make_shared<const v1::RunRequest>(WithModel(*run, *model)),
         [id = run->model_id(), done = std::move(done)](Reply second) mutable {
           std::move(done)(CheckSameModel(id, std::move(second)));
         });
  });
}

}  // namespace qconv::client_internal
