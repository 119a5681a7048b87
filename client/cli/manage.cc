// `qconv models`, `qconv name`, `qconv info` and `qconv health`.

#include <iostream>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/id_form.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/report.h"
#include "qconv/model_file.h"

namespace qconv::cli {
namespace {

// Request has a `model_id` and a `model_name`.
template <typename Request>
Request ReferTo(const std::string& model) {
  Request request;
  if (HasIdForm(model)) {
    request.set_model_id(absl::AsciiStrToLower(model));
  } else {
    request.set_model_name(model);
  }
  return request;
}

template <typename Message>
absl::Status Show(const Session& session,
                  const absl::StatusOr<Message>& reply) {
  QCONV_RETURN_IF_ERROR(reply.status());
  if (session.json) return PrintJson(*reply);
  Print(*reply);
  return absl::OkStatus();
}

absl::StatusOr<v1::ListModelsResponse> AllModels(const Session& session) {
  v1::ListModelsResponse all;
  v1::ListModelsRequest request;
  do {
    QCONV_ASSIGN_OR_RETURN(const v1::ListModelsResponse page,
                           session.client.ListModels(request, session.call()));
    all.mutable_models()->MergeFrom(page.models());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return all;
}

}  // namespace

absl::Status CreateModel(const Session& session, const std::string& path,
                         const std::string& name) {
  v1::CreateModelRequest request;
  QCONV_ASSIGN_OR_RETURN(*request.mutable_model(), ReadModelFile(path));
  if (!name.empty()) request.mutable_model()->set_name(name);
  QCONV_ASSIGN_OR_RETURN(const v1::ModelInfo info,
                         session.client.CreateModel(request, session.call()));
  if (session.json) return PrintJson(info);
  ReportWarnings(info.warnings());
  std::cout << Printable(info.id()) << '\n';
  return absl::OkStatus();
}

absl::Status GetModel(const Session& session, const std::string& model) {
  return Show(session,
              session.client.GetModel(ReferTo<v1::GetModelRequest>(model),
                                      session.call()));
}

absl::Status DeleteModel(const Session& session, const std::string& model) {
  return session.client
      .DeleteModel(ReferTo<v1::DeleteModelRequest>(model), session.call())
      .status();
}

absl::Status NameModel(const Session& session, const std::string& model,
                       const std::string& name) {
  auto request = ReferTo<v1::SetModelNameRequest>(model);
  request.set_name(name);
  return Show(session, session.client.SetModelName(request, session.call()));
}

absl::Status ListModels(const Session& session) {
  return Show(session, AllModels(session));
}

absl::Status Info(const Session& session) {
  return Show(session, session.client.GetServerInfo({}, session.call()));
}

absl::Status Health(const Session& session) {
  QCONV_RETURN_IF_ERROR(session.client.CheckHealth(session.call()));
  std::cout << "SERVING\n";
  return absl::OkStatus();
}

}  // namespace qconv::cli
