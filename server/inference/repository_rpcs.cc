// The RPCs of the Open Inference Protocol that list, load and unload models.

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/tensor/errors.h"
#include "inference/inference.pb.h"
#include "server/inference/inference_service.h"
#include "server/repository/model_folder.h"
#include "server/transport/requests.h"

namespace qconv::server {
namespace {

template <typename Request>
absl::Status CheckRepository(const Request& request) {
  if (request.repository_name().empty()) return absl::OkStatus();
  return WrongField("repository_name", Quoted(request.repository_name()),
                    "none: the server has one repository");
}

Reply Index(const ModelStore& store, const ModelFolder& folder,
            const inference::RepositoryIndexRequest& request) {
  QCONV_RETURN_IF_ERROR(CheckRepository(request));
  using Entry = inference::RepositoryIndexResponse::ModelIndex;
  std::map<std::pair<std::string, int64_t>, Entry> entries;
  for (const auto& [name, problems] : folder.problems()) {
    for (const auto& [number, reason] : problems) {
      entries[{name, number}].set_reason(reason);
    }
  }
  for (const ModelVersion& version : store.AllVersions()) {
    entries[{ListedName(version), version.number}].set_state("READY");
  }
  inference::RepositoryIndexResponse response;
  for (auto& [key, entry] : entries) {
    if (entry.state().empty()) {
      if (request.ready()) continue;
      entry.set_state("UNAVAILABLE");
    }
    entry.set_name(key.first);
    entry.set_version(absl::StrCat(key.second));
    *response.add_models() = std::move(entry);
  }
  return WireMessage(response);
}

// Both replies are empty messages.
ModelFolder::Done Answer(PendingRequest& pending) {
  return [&pending](absl::Status status) {
    if (!status.ok()) return pending.Finish(std::move(status));
    pending.Finish(WireMessage(inference::RepositoryModelLoadResponse()));
  };
}

absl::Status CheckLoad(const inference::RepositoryModelLoadRequest& request) {
  QCONV_RETURN_IF_ERROR(CheckRepository(request));
  if (request.parameters().empty()) return absl::OkStatus();
  return WrongField(
      absl::StrCat("parameters[", Quoted(request.parameters().begin()->first),
                   "]"),
      "given", "none: put the files in --model_dir, or use CreateModel");
}

}  // namespace

void AddRepositoryRpcs(ModelStore& store, ModelFolder& folder,
                       Transport& transport) {
  transport.AddUnary(
      InferenceMethod("RepositoryIndex"),
      ParsingHandler<inference::RepositoryIndexRequest>(
          [&store, &folder](PendingRequest& pending, const auto& request) {
            pending.Finish(Index(store, folder, *request));
          }));
  transport.AddUnary(
      InferenceMethod("RepositoryModelLoad"),
      ParsingHandler<inference::RepositoryModelLoadRequest>(
          [&folder](PendingRequest& pending, const auto& request) {
            absl::Status checked = CheckLoad(*request);
            if (!checked.ok()) return pending.Finish(std::move(checked));
            folder.Load(request->model_name(), Answer(pending));
          }),
      Role::kAdmin);
  transport.AddUnary(
      InferenceMethod("RepositoryModelUnload"),
      ParsingHandler<inference::RepositoryModelUnloadRequest>(
          [&folder](PendingRequest& pending, const auto& request) {
            absl::Status checked = CheckRepository(*request);
            if (!checked.ok()) return pending.Finish(std::move(checked));
            folder.Unload(request->model_name(), Answer(pending));
          }),
      Role::kAdmin);
}

}  // namespace qconv::server
