// Keeps the models that are served in step with --model_dir.

#ifndef QCONV_SERVER_REPOSITORY_MODEL_FOLDER_H_
#define QCONV_SERVER_REPOSITORY_MODEL_FOLDER_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/store/model_store.h"
#include "engine/support/worker_pool.h"
#include "server/repository/listing.h"
#include "server/repository/version_loader.h"

namespace qconv::server {

// Thread-safe. Changes happen one at a time, on a thread of their own.
class ModelFolder {
 public:
  using Done = absl::AnyInvocable<void(absl::Status)>;
  // By name and version.
  using Problems = std::map<std::string, std::map<int64_t, std::string>>;

  // With an empty `path` there is nothing to read.
  ModelFolder(std::filesystem::path path, ModelStore& store,
              VersionLoader& loader)
      : path_(std::move(path)), store_(store), loader_(loader) {}
  ~ModelFolder() { loader_.Stop(); }

  // Call it first. Blocks until the folder is served, and then reads it again
  // every `poll_period`, unless that is zero.
  absl::Status Start(std::chrono::nanoseconds poll_period);

  // Reads the whole folder again, in the background.
  void Reload() { Schedule(Occasion::kRequest, reload_is_due_); }

  // Reads one model again. It fails unless the highest version then serves.
  void Load(std::string name, Done done);
  // Takes every version out of service, until the next Load of `name`.
  void Unload(std::string name, Done done);

  // Why files are not served.
  Problems problems() const;

 private:
  enum class Occasion { kStart, kRequest, kPoll };

  struct Version {
    // Of the files that were last tried.
    std::string stamp;
    // With a problem too, it is from earlier files.
    std::optional<ModelVersion> served;
    absl::Status problem;
  };

  struct Model {
    std::map<int64_t, Version> versions;
    // Of all its files, when they were last seen.
    std::string stamp;
    bool unloaded = false;
  };

  void Schedule(Occasion occasion, std::atomic<bool>& is_due);
  absl::Status ReadAll(Occasion occasion);
  absl::Status Change(const std::string& name, bool unloaded);
  // Logs what is newly skipped.
  absl::StatusOr<Listing> List();
  // `files` is null if the name has left the folder.
  void Update(const std::string& name, const FilesByVersion* files,
              Occasion occasion);
  void Refresh(const std::string& name, int64_t number,
               const VersionFiles& files, Occasion occasion, Version& version);
  void Publish(const std::string& name, const Model& model);

  const std::filesystem::path path_;
  ModelStore& store_;
  VersionLoader& loader_;
  // These two belong to `worker_`.
  std::map<std::string, Model> models_;
  std::set<std::string> logged_;

  mutable std::mutex mutex_;
  Problems problems_;
  std::atomic<bool> reload_is_due_ = false;
  std::atomic<bool> poll_is_due_ = false;
  WorkerPool worker_{1};
  std::jthread poller_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_REPOSITORY_MODEL_FOLDER_H_
